"""Files in and out.

`formats` opens a file. `text` and `workbooks` give a `sheet` of cells, in which `header`, `layout`
and `totals` find the table, whose `cells` make typed `columns`. `typed` formats need none of that.
`writers` make the reduced table, and `output` saves results without destroying anything.
"""

from fslab.tables.table import Table, load_table, read_table

__all__ = ["Table", "load_table", "read_table"]
