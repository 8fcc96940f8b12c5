"""CSV in which no text can be taken for a formula."""

import pandas as pd

_FORMULA = r"^(\s*[=+\-@]|[\t\r])"


def to_csv(frame: pd.DataFrame, header: bool = True) -> str:
    """Text that a spreadsheet would evaluate gets a leading apostrophe. Numbers are left as they are."""
    texts = {name: frame[name].str.replace(_FORMULA, r"'\1", regex=True) for name in frame.select_dtypes("str")}
    return frame.assign(**texts).to_csv(index=False, header=header, lineterminator="\n")
