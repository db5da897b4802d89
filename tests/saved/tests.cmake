pipeplan_python_test(saved saved/test_saved.py)
