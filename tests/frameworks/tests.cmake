# A framework's files share one process, because importing it takes longer than most of them do.
pipeplan_python_test(frameworks.megatron frameworks/test_megatron.py frameworks/test_megatron_launch.py
                     frameworks/test_megatron_plan.py frameworks/test_megatron_timeline.py)
pipeplan_python_test(frameworks.torchtitan frameworks/test_torchtitan.py frameworks/test_torchtitan_plan.py)
pipeplan_python_test(frameworks.deepspeed frameworks/test_deepspeed.py)
pipeplan_python_test(frameworks.pre-commit frameworks/test_pre_commit.py)
