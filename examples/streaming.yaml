# A Hadoop Streaming job in awk: how many words there are of each length.
apiVersion: kubereduce.dev/v1alpha1
kind: MapReduceJob
metadata:
  name: word-lengths
spec:
  program:
    streaming:
      mapper: |
        awk '
          NF == 0 { print "reporter:counter:lines,blank,1" > "/dev/stderr" }
          { for (i = 1; i <= NF; i++) printf "%03d\t1\n", length($i) }
        '
      reducer: |
        awk -F '\t' '
          NR > 1 && $1 != key { print key "\t" total; total = 0 }
          { key = $1; total += $2 }
          END { if (NR) print key "\t" total }
        '
  input:
    paths: [s3://data/books/]
  output:
    path: s3://data/lengths/
    format: text
