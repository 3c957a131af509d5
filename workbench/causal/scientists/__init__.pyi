from .builtin import (
    SCIENTISTS as SCIENTISTS,
    Bayes as Bayes,
    Learner as Learner,
    Observer as Observer,
    Random as Random,
    RoundRobin as RoundRobin,
    best_experiment as best_experiment,
    left_of as left_of,
    model_of as model_of,
    table_of as table_of,
)
