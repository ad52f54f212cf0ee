"""Outputs change only together with the version that stored runs and cached scores record."""

import json

import numpy as np
import pytest

from tests.stored_outputs import STORED_OUTPUTS, list_cases

CASES = list_cases()
UPDATE_COMMAND = "run `python -m tests.stored_outputs`"


@pytest.mark.filterwarnings("ignore:.*'pretrained' is deprecated", "ignore:Arguments other than")
@pytest.mark.parametrize("name", CASES)
def test_outputs_match_those_stored_for_the_version(name):
    case, record = CASES[name], json.loads(STORED_OUTPUTS.read_text()).get(name, {})
    assert record.get("version") == case.version, f"No outputs are stored: {UPDATE_COMMAND}."
    actual = case.compute()
    for key, expected in record["outputs"].items():
        np.testing.assert_allclose(
            actual[key],
            expected,
            rtol=0,
            atol=case.tolerance * np.abs(expected).max(),
            err_msg=f"'{key}' of {name} has changed. If that is intended, increment its version "
            f"(see 'Stored formats' in docs/architecture.md) and {UPDATE_COMMAND}.",
        )
