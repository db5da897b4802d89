pipeplan_python_test(solver.pinned solver/test_pinned.py)
