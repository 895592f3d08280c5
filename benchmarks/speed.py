"""The lab's speed, as ratios within one run.

python -m benchmarks.speed [MODEL] [--schemas FOLDER] [--only PART ...] [--rounds N]
"""

import argparse

import llama_cpp

import lab
from benchmarks import (
    cold_caches,
    decoders,
    decoding,
    gpu_pace,
    grammar_scaling,
    masks,
    native,
    result_scaling,
    starting,
)
from benchmarks.stand_in import StandIn
from benchmarks.timing import Row


def schemas(model, folder):
    if folder is None:
        print("Left out, for want of schemas. Name their folder: make bench SCHEMAS=FOLDER")
        return
    for vocabulary in (model, StandIn(model)):
        yield from masks.rows(vocabulary, folder)


def parts(model, rounds, folder):
    """Each with its heading. None starts until its rows are asked for."""
    pace, time = "our pace over theirs, so higher is better", "our time over theirs, so lower is better"
    # It takes more rounds for one text's pace to tell 0.88 from 0.93.
    one_text_rounds, rounds = rounds or 20, rounds or 5
    return {
        "generating": (pace, decoding.generating(model, one_text_rounds)),
        "evaluating": (pace, decoding.evaluating(model, rounds)),
        "decoders": (time, decoders.rows(model, rounds)),
        "gpu": (pace, gpu_pace.rows(model, rounds)),
        "samplers": (pace, native.samplers(model, rounds)),
        "masks": (pace, native.masks(model, rounds)),
        "cold": (time, cold_caches.rows(model, rounds)),
        "schemas": (time, schemas(model, folder)),
        "grammars": (time, grammar_scaling.rows()),
        "results": (time, result_scaling.rows()),
        "starting": (time, starting.rows(model, rounds)),
    }


def main(arguments=None):
    names = list(parts(None, 0, None))
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model", nargs="?")
    parser.add_argument("--schemas", metavar="FOLDER", help="the folder that holds schemas.jsonl")
    parser.add_argument("--only", nargs="+", choices=names, default=names)
    parser.add_argument("--rounds", type=int, choices=range(1, 21), metavar="N")
    given = parser.parse_args(arguments)
    try:
        if given.schemas:
            masks.read_schemas(given.schemas)  # so that a wrong folder fails now, and not in ten minutes
        model = lab.load(given.model)
    except (ValueError, lab.LabError) as error:
        parser.error(str(error))
    print(model, f"llama-cpp-python {llama_cpp.__version__}", sep="\n")
    print("Columns: the work, what it is measured against, the ratio, and its 95% interval.")
    for name, (heading, rows) in parts(model, given.rounds, given.schemas).items():
        if name in given.only:
            print(f"\n{name}: {heading}")
            for row in rows:
                print(Row(*row), flush=True)


if __name__ == "__main__":
    main()
