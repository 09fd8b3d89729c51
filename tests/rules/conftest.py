def pytest_collection_modifyitems(items):
    """Run all checks of a family of samples together, so that they share one worker's versions."""
    places = [place for place, item in enumerate(items) if item.path.name == "test_rules.py"]
    for place, item in zip(places, sorted((items[p] for p in places), key=_family), strict=True):
        items[place] = item


def _family(item):
    return item.name.partition("[")[2].partition("-")[0]
