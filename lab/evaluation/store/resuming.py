"""What is left of a study, given what its store already holds."""

from dataclasses import replace
from itertools import product

from lab.evaluation.store.database import Store
from lab.evaluation.study import Study
from lab.evaluation.work import Task


def remaining_tasks(study: Study, store: Store, study_id: int) -> list[Task]:
    """The texts that the store lacks, and the human texts that a chain has not yet been measured on.

    `study_id` is the study's number in the store. A text that two chains have in common is made once.
    """
    finished = store.finished(study_id)
    chains = {study.digests[name]: chain for name, chain in study.chains.items()}
    humans = {key for *_, seed, key in study.plan if seed is None}
    measured = {(key, digest) for key, digest, _ in store.scores(product(humans, chains))}
    jobs = {}
    for name, index, sample, seed, key in study.plan:
        if seed is None:  # a text that is given
            watchers = {digest: chain for digest, chain in chains.items() if (key, digest) not in measured}
            if watchers or key not in finished:
                jobs[key] = replace(study.job(name, index, sample, seed), watchers=watchers)
        elif key not in finished:
            jobs[key] = study.job(name, index, sample, seed)
    return [Task(key, job) for key, job in jobs.items()]
