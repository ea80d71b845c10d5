from benchmarks.studies.paper import slump_table


def test_directions_are_near_the_published_ones(shared):
    table = slump_table(shared / "data/slump.csv").query("q == 2")
    # The paper's rule for the 17 tied responses is unknown: 0.10, to two places, is the agreement.
    assert (table["largest gap"].round(2) <= 0.10).all()
    assert (table["correlation"] > 0.98).all()
