"""A new command or call must get its case in the benchmark."""

import inspect

from benchmarks.speed import calls, commands, live
from simgap_ros import api
from simgap_ros.cli.main import COMMANDS


def test_every_command_has_a_case():
    cases = [*commands.ON_BAGS, *commands.ON_FILES, *live.SERVICE_COMMANDS, *live.OTHER_COMMANDS]
    assert {case.split()[0] for case in cases} == COMMANDS.keys()


def test_every_function_of_the_api_has_a_case():
    functions = {name for name in api.__all__ if inspect.isfunction(getattr(api, name))}
    assert functions <= {*calls.ON_SAMPLES, *calls.ON_FILES}
