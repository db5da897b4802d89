pipeplan_python_test(pytorch pytorch)
