"""A state machine over the public API. Each call succeeds or raises a `pumice.Error` or a `TypeError`.

Hypothesis picks an area and a seed for each step, and a step is a burst of calls: drawing every argument through
Hypothesis would cost many times more than the calls do. A failure lists the calls that led to it.
"""

import random

import hypothesis
from hypothesis import strategies
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule, run_state_machine_as_test

from hardening import calls, ray_calls, table_calls

AREAS = calls.AREAS | ray_calls.AREAS | table_calls.AREAS
SEEDS = strategies.integers(0, 2**32)
BURST = 12


def misuse(world, seed, rounds):
    class Misuse(RuleBasedStateMachine):
        @initialize(seed=SEEDS)
        def stock(self, seed):
            world.random = random.Random(seed)
            self.burst("resources", seed)

        @rule(area=strategies.sampled_from(list(AREAS)), seed=SEEDS)
        def burst(self, area, seed):
            world.random.seed(seed ^ world.random.getrandbits(32))  # Hypothesis likes to repeat a seed
            weights = AREAS[area]
            for action in world.random.choices(list(weights), list(weights.values()), k=BURST):
                action(world)

        def teardown(self):
            world.settle()

    settings = hypothesis.settings(
        max_examples=rounds,
        stateful_step_count=30,
        deadline=None,
        database=None,
        phases=[hypothesis.Phase.generate],
        suppress_health_check=list(hypothesis.HealthCheck),
    )
    run_state_machine_as_test(hypothesis.seed(seed)(Misuse), settings=settings)
