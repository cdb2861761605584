"""Loads a DAG's file with Airflow, calls its one task, and prints how that ended."""

import runpy
import sys


def main() -> None:
    dag = runpy.run_path(sys.argv[1])["dag"]
    dag.validate()
    (task,) = dag.tasks
    outcome = "success"
    try:
        task.python_callable()
    except Exception as error:  # noqa: BLE001 - which one it is, is the answer.
        outcome = type(error).__name__
    print(f"retries {task.retries}, outcome {outcome}")


if __name__ == "__main__":
    main()
