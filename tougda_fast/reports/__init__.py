"""The HTML reports of a run and of a study, and their figures.

A page's words and layout are in `templates/`, and its numbers come from the module of the same
name. To add a section, pass its data to `render` there, and add a `section` block to the template.
`templates/parts.html` has the tables, tiles and figures to fill it with.
"""
