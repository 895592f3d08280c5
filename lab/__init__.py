"""Sampling Lab: see how a language model picks its next token."""

import importlib
from typing import TYPE_CHECKING, Any

from lab.errors import (
    ChainError,
    EngineWarning,
    GrammarError,
    LabError,
    ModelError,
    ParameterError,
    PromptError,
    StageError,
    StoreError,
)
from lab.generation.decoders.beam import Beam
from lab.generation.decoders.decoder import Decoder
from lab.generation.decoders.reranking import BestOf, Mbr
from lab.generation.decoders.smc import Smc
from lab.generation.decoders.speculative import Speculative
from lab.generation.run import Run, generate, replay
from lab.grammar.enforcer.stage import FormatEnforcer
from lab.grammar.resample import Resample
from lab.grammar.stage import Grammar
from lab.model.chat import Chat
from lab.model.loading import load
from lab.model.second_opinions.contrast import Contrast
from lab.model.second_opinions.guidance import Guidance
from lab.model.toy import Toy
from lab.moved import keep_old_paths
from lab.samplers.adaptive_p import AdaptiveP
from lab.samplers.bias import IgnoreEos, LogitBias
from lab.samplers.callbacks import AllowedTokens, Processor
from lab.samplers.mirostat import Mirostat1, Mirostat2
from lab.samplers.penalties import Penalties
from lab.samplers.repeats import Dry, NoRepeatNgram
from lab.samplers.temperature import DynamicTemperature, Greedy, Smoothing, Temperature
from lab.samplers.thinking.budget import ThinkingBudget
from lab.samplers.thresholds import Epsilon, Eta, MinP, PLess, Threshold, TopA, TopNSigma
from lab.samplers.truncation import TailFree, TopK, TopP
from lab.samplers.typical import TopH, Typical
from lab.samplers.xtc import Xtc
from lab.sampling.candidates import Candidates
from lab.sampling.chain import Chain
from lab.sampling.context import Context
from lab.sampling.declaration.decorator import stage
from lab.sampling.declaration.parameters import parameter
from lab.sampling.stage import Stage
from lab.sampling.step import Step

if TYPE_CHECKING:
    from lab.engines.processor import as_logits_processor
    from lab.engines.translate import from_engine, preset, to_engine
    from lab.evaluation.calibration import calibrate
    from lab.evaluation.evaluate import evaluate
    from lab.evaluation.experiment import run_experiment
    from lab.evaluation.perplexity import perplexity
    from lab.evaluation.prompts.human_text import cut_prompts
    from lab.evaluation.prompts.prompt_sets import load_prompts
    from lab.evaluation.result import Result
    from lab.evaluation.score import score
    from lab.evaluation.sweeps import sweep
    from lab.generation.distortion import distortion
    from lab.generation.text_distribution import text_distribution
    from lab.model.llamacpp.model import Model
    from lab.plots.images.saving import save_chart
    from lab.widgets.comparison.widget import Comparison
    from lab.widgets.workbench.html_export import to_html
    from lab.widgets.workbench.widget import Workbench

keep_old_paths()

# These load when first used. Most need llama.cpp, pandas or the notebook stack.
_LAZY = {
    "as_logits_processor": "lab.engines.processor",
    **dict.fromkeys(["from_engine", "preset", "to_engine"], "lab.engines.translate"),
    "evaluate": "lab.evaluation.evaluate",
    "distortion": "lab.generation.distortion",
    "text_distribution": "lab.generation.text_distribution",
    "calibrate": "lab.evaluation.calibration",
    "score": "lab.evaluation.score",
    "sweep": "lab.evaluation.sweeps",
    "cut_prompts": "lab.evaluation.prompts.human_text",
    "load_prompts": "lab.evaluation.prompts.prompt_sets",
    "perplexity": "lab.evaluation.perplexity",
    "run_experiment": "lab.evaluation.experiment",
    "save_chart": "lab.plots.images.saving",
    "Comparison": "lab.widgets.comparison.widget",
    "Result": "lab.evaluation.result",
    "Model": "lab.model.llamacpp.model",
    "to_html": "lab.widgets.workbench.html_export",
    "Workbench": "lab.widgets.workbench.widget",
}

__all__ = [
    "AdaptiveP",
    "AllowedTokens",
    "Beam",
    "BestOf",
    "Candidates",
    "Chain",
    "ChainError",
    "Chat",
    "Comparison",
    "Context",
    "Contrast",
    "Decoder",
    "Dry",
    "DynamicTemperature",
    "EngineWarning",
    "Epsilon",
    "Eta",
    "FormatEnforcer",
    "Grammar",
    "GrammarError",
    "Greedy",
    "Guidance",
    "IgnoreEos",
    "LabError",
    "LogitBias",
    "Mbr",
    "MinP",
    "Mirostat1",
    "Mirostat2",
    "Model",
    "ModelError",
    "NoRepeatNgram",
    "PLess",
    "ParameterError",
    "Penalties",
    "Processor",
    "PromptError",
    "Resample",
    "Result",
    "Run",
    "Smc",
    "Smoothing",
    "Speculative",
    "Stage",
    "StageError",
    "Step",
    "StoreError",
    "TailFree",
    "Temperature",
    "ThinkingBudget",
    "Threshold",
    "TopA",
    "TopH",
    "TopK",
    "TopNSigma",
    "TopP",
    "Toy",
    "Typical",
    "Workbench",
    "Xtc",
    "as_logits_processor",
    "calibrate",
    "cut_prompts",
    "distortion",
    "evaluate",
    "from_engine",
    "generate",
    "load",
    "load_prompts",
    "parameter",
    "perplexity",
    "preset",
    "replay",
    "run_experiment",
    "save_chart",
    "score",
    "stage",
    "sweep",
    "text_distribution",
    "to_engine",
    "to_html",
]


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module 'lab' has no attribute {name!r}")
    return getattr(importlib.import_module(_LAZY[name]), name)


def __dir__() -> list[str]:
    return __all__
