# A program in the manifest, with a parameter, a counter and a result: the most frequent long words.
#   kubectl apply -f examples/inline.yaml
#   kubectl get mrj/top-words -o jsonpath='{.status.result}'
apiVersion: kubereduce.dev/v1alpha1
kind: MapReduceJob
metadata:
  name: top-words
spec:
  program:
    inline: |
      from operator import add

      import kubereduce as kr


      def main(job: kr.Job, letters: int = 1, top: int = 5):
          def long_words(path, line):
              for word in line.lower().split():
                  if len(word) >= letters:
                      yield word, 1
                  else:
                      kr.count("short words")

          counts = job.read().map(long_words).reduce_by_key(add)
          ranked = counts.map(lambda word, count: [((-count, word), count)]).sort_by_key()
          return [[word, count] for (_, word), count in ranked.take(top)]
  params:
    letters: 6
  input:
    paths: [s3://data/books/]
