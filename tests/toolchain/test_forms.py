"""Each form that the NPU gets wrong has an example, which must be right on the simulator."""

import pytest

from netrans.api.job import Job
from netrans.frontends import read_graph
from netrans.optimize.legalize import illegal_layers
from netrans.quantizer.propagation import move_to_ports
from netrans.rulebook.targets import ask
from scripts.check_exports import FAULTS, Sweep
from scripts.exporting import subjects
from scripts.exporting.batches import Setting

pytest.importorskip("tensorflow")
LAYERS_IN_ONE_EXPORT = 60
NEVER_BUILT = {"crop_outside", "gather_batched", "l2normalize_many_axes"}
REFUSED = {"empty_tensor", "wide_integer"}


@pytest.fixture(scope="module")
def examples():
    return [x for _, x in subjects.examples(["rules/target/*", "rules/tune/*"], ["npu"])]


def test_every_form_has_an_example(examples):
    lowered = (move_to_ports(Job(read_graph(x.model), x.options).lowered) for x in examples)
    shown = {form for layers in lowered for _, form in illegal_layers(layers, "npu")}
    declared = {form for target, form in ask(("fails_on", 2)) if target != "tflite"}
    assert declared - shown == NEVER_BUILT | REFUSED


@pytest.mark.parametrize(
    "setting",
    [
        Setting("VIP9000NANOS_PID0XC5", "float"),
        Setting("VIP8000NANOSI_PLUS_PID0X9F", "uint8", by_vendor=True),
    ],
    ids=str,
)
def test_the_examples_are_right_on_the_simulator(session, examples, setting):
    sweep = Sweep(session, LAYERS_IN_ONE_EXPORT, cache=None)
    sweep.check(examples, setting)
    assert sweep.verdicts.keys().isdisjoint(FAULTS)
    assert sweep.verdicts["right"] >= 0.9 * len(examples)
