import warnings


def noting(call, *arguments, **keywords):
    """The call's result, and the text of each warning that it gave."""
    with warnings.catch_warnings(record=True, action="always") as caught:
        return call(*arguments, **keywords), [str(warning.message) for warning in caught]
