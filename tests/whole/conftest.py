import pytest

from s2sad.driver.whole import WholeCalls


@pytest.fixture(autouse=True)
def outcomes(monkeypatch, kernel_cache):
    """For each try: None if one kernel served it, "again" if by the quick way, else why not."""
    monkeypatch.setenv("S2SAD_CACHE_DIR", str(kernel_cache))
    found, attempt, again = [], WholeCalls._attempt, WholeCalls.again

    def attempted(calls, *args):
        result = attempt(calls, *args)
        found.append(calls.declined)
        return result

    def repeated(calls, args):
        result = again(calls, args)
        found.extend(["again"] * bool(result))
        return result

    monkeypatch.setattr(WholeCalls, "_attempt", attempted)
    monkeypatch.setattr(WholeCalls, "again", repeated)
    return found
