def find_tenure(spark: SparkSession) -> tuple[Tenure, int]:
    """Check that Spark is the sink's writer and that its checkpoint fits, and return the sink's mark too."""
    generation, mark = read_mark(spark)
    if (generation, mark) == (0, 0):
        claim(spark)
        generation, mark = read_mark(spark)
    folder, tenure = f"{CHECKPOINT}/spark/{generation}", Tenure()
    if generation > 0:
        if "handover.json" not in files_in(spark, folder):
            raise Refusal(f"ingest's own engine wrote the sink last; hand the job over with: {HAND_OVER}")
        handover = json.loads(spark.read.text(unglobbed(folder + "/handover.json")).collect()[0][0])
        if handover.pop("format") != 1:
            raise Refusal("a newer ingest handed the job over; export it again")
        handover["rebuild"] &= mark < handover["first_mark"]
        tenure = Tenure(**handover)
    written = mark + 1 - tenure.first_mark
    planned = max((int(name) + 1 for name in files_in(spark, folder + "/offsets") if name.isdigit()), default=0)
    if planned - written not in (0, 1):
        raise Refusal(
            f"the sink holds {written} of Spark's batches, but its checkpoint {folder} has planned {planned}."
            " Going on would skip or double rows. Put back the newest checkpoint and its sink, or run ingest reset"
        )
    return tenure, mark
