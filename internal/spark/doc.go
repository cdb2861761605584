// Package spark writes a job as a PySpark program, runs that program, and reads the checkpoint that Spark keeps for it.
//
// A program is the job's settings and a streaming query for each output, which are generated, among the
// parts in python/ that the job needs. It holds no position. At its start each query reads the job's
// mark in its sink, whose generation names a folder of the checkpoint:
//
//	spark/G/handover.json   where Spark takes over; without it, the generation is not Spark's
//	spark/G/offsets/…       Spark's own checkpoint, for a plain job
//	spark/G/outputs/NAME/…  or else that of each output
//
// Each of Spark's batches moves the mark's batch up by one, in the transaction that writes
// its rows, and only from the batch before. So any other mark in the sink stops Spark for good.
// Generation 0 is that of a program which found a Delta table without a mark, and claimed it.
package spark
