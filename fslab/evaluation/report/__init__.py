"""A selection in plain words: one HTML page that needs no other file, script or network.

`page` fills the template, with sentences from `prose`, drawings from `charts` and Python from
`snippet`. `terminal` gives the short form.
"""

from fslab.evaluation.report.page import embed, render

__all__ = ["embed", "render"]
