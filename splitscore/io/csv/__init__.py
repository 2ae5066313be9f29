"""Read delimited text (`layout`, then `blocks`, then `reader`) and write CSV (`writer`)."""
