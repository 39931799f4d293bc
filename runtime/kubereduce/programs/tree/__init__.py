"""C4.5 decision trees, as Weka's J48 builds them, written on kubereduce's public API alone.

The mathematics works on arrays and knows nothing of jobs: `counts`, `search`, `growth`, `pruning`, `routing`.
`loading`, `training` and `prediction` spread it over workers. `model`, `text` and `picture` store and show the result.
"""
