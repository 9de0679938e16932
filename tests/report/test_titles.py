from skipbench.report.titles import short_titles


def test_a_publisher_stays_only_where_it_tells_two_models_apart():
    titles = short_titles(["a/w/x/m", "b/w/y/m", "a/w/x/n+step=y/o", "b/w/x/n+step=y/o", "c/w/plain"])
    assert [title.model for title in titles.values()] == ["x/m", "y/m", "n+step=o", "n+step=o", "plain"]
