"""What the bundler refuses. tests/browser/test_extending.py runs what it writes."""

import pytest

from lab.widgets.bundler import bundle


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ('import { hidden } from "./other.js";', "imports hidden, which ./other.js doesn't export"),
        ('import { main } from "./entry.js";', "entry.js imports itself"),
        ('import * as other from "./other.js";', "does not take: import"),
        ('import { chart } from "plotly";', "does not take: import"),
        ("export let count = 0;", "does not take: export let"),
        ("export default {};", "does not take: export default"),
    ],
)
def test_a_mistake_in_a_module_is_reported_in_python(tmp_path, source, message):
    (tmp_path / "other.js").write_text("const hidden = 1;\nexport const shown = 2;\n")
    (tmp_path / "entry.js").write_text(source)
    with pytest.raises(ValueError, match=message):
        bundle(tmp_path / "entry.js")
