"""Studies: a matrix of runs, scored against the user's reference and compared.

To read one: `report = await results.load_report(database, study_id)`. Then `summary.report_json(report)` is
the whole report, and `summary.runs_json(report)` its runs as `run --json` prints them, each with its score.
"""
