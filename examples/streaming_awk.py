"""Bytes sent for each HTTP status, by a Hadoop Streaming job in awk.

kubereduce run examples/streaming_awk.py --input examples/data/access.log
"""

import kubereduce as kr

MAPPER = r"""awk '
    NF < 10 { print "reporter:counter:log,unparsed,1" > "/dev/stderr"; next }
    { printf "%s\t%.0f\n", $9, $10 }
'"""

# The lines arrive sorted by key, and the reducer finds the end of each group for itself.
SUM = r"""awk -F '\t' '
    NR > 1 && $1 != key { printf "%s\t%.0f\n", key, total; total = 0 }
    { key = $1 ""; total += $2 }
    END { if (NR) printf "%s\t%.0f\n", key, total }
'"""

main = kr.Streaming(mapper=MAPPER, combiner=SUM, reducer=SUM)
