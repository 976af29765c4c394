import pytest

import netrans
from netrans.rulebook import ROOT


@pytest.mark.parametrize("text", ["L is range(1000001)", "X in [0] * 1000001"])
def test_a_query_names_the_limit_on_lists(text):
    with pytest.raises(netrans.NetransError, match="more than 1,000,000 items"):
        netrans.query(ROOT / "examples/shapes.pb", text)
