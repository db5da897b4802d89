pipeplan_python_test(adoption adoption/test_adoption.py)
