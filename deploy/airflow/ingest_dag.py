"""Runs an ingest job every 15 minutes on Airflow 3, and treats each exit code as ingest means it."""

import os
import subprocess
from datetime import UTC, datetime, timedelta

from airflow.exceptions import AirflowFailException, AirflowSkipException
from airflow.sdk import DAG, task

JOB = os.environ.get("INGEST_JOB", "/etc/ingest/sales.yaml")
NEEDS_A_PERSON = 2
TAKEN_OVER = 3


def run_job() -> None:
    ended = subprocess.run(["ingest", "run", JOB, "--available-now"], check=False)
    if ended.returncode == NEEDS_A_PERSON:
        raise AirflowFailException(f"{JOB} needs a person, so it is not tried again; the log says why")
    if ended.returncode == TAKEN_OVER:
        raise AirflowSkipException(f"another run of {JOB} took over")
    ended.check_returncode()


# The checkpoint knows where to go on, so missed intervals need no runs of their own.
with DAG(
    "ingest_sales",
    schedule=timedelta(minutes=15),
    start_date=datetime(2025, 1, 1, tzinfo=UTC),
    catchup=False,
    max_active_runs=1,
) as dag:
    task(retries=3, retry_delay=timedelta(minutes=1), execution_timeout=timedelta(hours=1))(run_job)()
