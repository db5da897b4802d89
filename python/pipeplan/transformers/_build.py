"""Building a config's model on the meta device."""

import contextlib
import copy
import json
import logging
import pathlib
import tempfile
import warnings
from collections.abc import Iterator
from typing import Any

import huggingface_hub.constants
import torch
import transformers

from pipeplan._errors import Error
from pipeplan.transformers._defaults import review_defaults

INSTEAD = "measure the model with pipeplan.torch.profile"

# The first task that has a class for the config wins, unless the config names a later one's.
TASKS = {
    "AutoModelForImageTextToText": "MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING",
    "AutoModelForSeq2SeqLM": "MODEL_FOR_SEQ_TO_SEQ_CAUSAL_LM_MAPPING",
    "AutoModelForSpeechSeq2Seq": "MODEL_FOR_SPEECH_SEQ_2_SEQ_MAPPING",
    "AutoModelForCausalLM": "MODEL_FOR_CAUSAL_LM_MAPPING",
    "AutoModelForMaskedLM": "MODEL_FOR_MASKED_LM_MAPPING",
    "AutoModelForImageClassification": "MODEL_FOR_IMAGE_CLASSIFICATION_MAPPING",
    "AutoModel": "MODEL_MAPPING",
}


@contextlib.contextmanager
def offline_and_quiet() -> Iterator[None]:
    """Some models fetch a backbone's config or a kernel, and many give advice on running them that is no use here."""
    offline, verbosity = huggingface_hub.constants.HF_HUB_OFFLINE, transformers.logging.get_verbosity()
    huggingface_hub.constants.HF_HUB_OFFLINE = True
    transformers.logging.set_verbosity(logging.CRITICAL)
    try:
        with warnings.catch_warnings(), torch.random.fork_rng([]), torch.inference_mode(False), torch.enable_grad():
            warnings.simplefilter("ignore")
            yield
    finally:
        huggingface_hub.constants.HF_HUB_OFFLINE = offline
        transformers.logging.set_verbosity(verbosity)


def named_class(keys: dict[str, Any]) -> str | None:
    classes = keys.get("architectures")
    return str(classes[0]) if isinstance(classes, list) and classes else None


def _require_known_type(keys: dict[str, Any], name: str) -> None:
    model_type = keys.get("model_type")
    if isinstance(model_type, str) and model_type in transformers.CONFIG_MAPPING:
        return
    if "format" in keys or "layers" in keys:
        raise Error(f"{name}: this is no Hugging Face config; give a model file or a layers file to pipeplan.partition")
    fault = f"Transformers {transformers.__version__} has no model type {model_type!r}"
    advice = f"upgrade Transformers, or {INSTEAD}"
    if not model_type:
        fault, advice = "the config has no 'model_type'", "add it"
    elif "auto_map" in keys:
        fault += ", and the config's remote code is never run"
    if known := getattr(getattr(transformers, named_class(keys) or "", None), "config_class", None):
        advice = f"if the model is Transformers' {named_class(keys)}, set 'model_type' to {known.model_type!r}"
    raise Error(f"{name}: {fault}; {advice}")


def _config_of(keys: dict[str, Any]) -> Any:
    """By way of a file, as only then does Transformers apply all its rules for older configs."""
    with tempfile.TemporaryDirectory() as folder:
        pathlib.Path(folder, "config.json").write_text(json.dumps(keys))
        return transformers.AutoConfig.from_pretrained(folder, trust_remote_code=False)


def _task_for(config: Any, named: str | None) -> Any:
    classes = {task: getattr(transformers, mapping).get(type(config), None) for task, mapping in TASKS.items()}
    tasks = [task for task, found in classes.items() if found]
    if not tasks:
        raise ValueError("it has no model class of its own")
    # A checkpoint without its head is still trained with one.
    chosen = [task for task in tasks if task != "AutoModel" and getattr(classes[task], "__name__", "") == named]
    return getattr(transformers, (chosen or tasks)[0])


def build(keys: dict[str, Any], name: str, given: object) -> tuple[Any, list[str]]:
    """The model, in 16 bits and in training mode, and notes on its config.

    `given` is what the keys came from, which may be a config object.
    """
    _require_known_type(keys, name)
    notes = []
    try:
        if isinstance(given, transformers.CONFIG_MAPPING[keys["model_type"]]):
            config = copy.deepcopy(given)
            config._attn_implementation = None
        else:
            config = _config_of(keys)
            notes = list(review_defaults(keys, config, name))
        with torch.device("meta"):
            task = _task_for(config, named_class(keys))
            return task.from_config(config, dtype=torch.bfloat16, trust_remote_code=False).train(), notes
    except Error:
        raise
    except Exception as error:  # A bad value fails anywhere in the model's own code, in any way.
        cause = " ".join(str(error).split())[:300].rstrip(".")
        raise Error(
            f"{name}: Transformers {transformers.__version__} cannot build this {keys['model_type']!r} "
            f"({type(error).__name__}: {cause}); mend that, or {INSTEAD}"
        ) from error
