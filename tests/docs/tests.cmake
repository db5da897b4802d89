pipeplan_python_test(docs docs/test_docs.py)
