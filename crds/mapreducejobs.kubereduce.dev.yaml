# Generated from runtime/kubereduce/spec by `python -m kubereduce.spec.generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: mapreducejobs.kubereduce.dev
spec:
  group: kubereduce.dev
  scope: Namespaced
  names:
    kind: MapReduceJob
    plural: mapreducejobs
    singular: mapreducejob
    shortNames:
    - mrj
    categories:
    - kubereduce
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Phase
      type: string
      jsonPath: .status.phase
    - name: Round
      type: integer
      jsonPath: .status.round
    - name: Map
      type: string
      jsonPath: .status.map.progress
    - name: Reduce
      type: string
      jsonPath: .status.reduce.progress
    - name: Step
      type: string
      jsonPath: .status.step
    - name: Map Pods
      type: integer
      jsonPath: .status.map.pods
      priority: 1
    - name: Reduce Pods
      type: integer
      jsonPath: .status.reduce.pods
      priority: 1
    - name: Local%
      type: integer
      jsonPath: .status.locality.percent
      priority: 1
    - name: Output
      type: string
      jsonPath: .spec.output.path
      priority: 1
    - name: Duration
      type: string
      jsonPath: .status.duration
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    - name: Message
      type: string
      jsonPath: .status.message
    schema:
      openAPIV3Schema:
        description: Runs one MapReduce program over data in S3, on a coordinator pod and batches of map and reduce pods.
        type: object
        required:
        - spec
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: What to run. Only suspend, the parallelism, the deadlines and the TTL may change afterwards.
            type: object
            properties:
              program:
                description: What to run.
                type: object
                properties:
                  inline:
                    description: Python source that defines `mapper` (with `reducer` and `combiner` if wanted) or `main(job)`.
                    type: string
                    minLength: 1
                    maxLength: 262144
                  configMap:
                    description: The same source, from a ConfigMap.
                    type: object
                    properties:
                      name:
                        description: A ConfigMap in the job's namespace.
                        type: string
                        minLength: 1
                        maxLength: 253
                      key:
                        description: The entry that holds the program.
                        type: string
                        minLength: 1
                        maxLength: 253
                        default: program.py
                    required:
                    - name
                  module:
                    description: A module in the image or in spec.files, such as `reports.daily`.
                    type: string
                    minLength: 1
                    maxLength: 253
                  builtin:
                    description: A program that ships with kubereduce, such as `wordcount`.
                    type: string
                    minLength: 1
                    maxLength: 253
                  streaming:
                    description: Commands that speak Hadoop Streaming's protocol.
                    type: object
                    properties:
                      mapper:
                        description: A command that reads input lines and writes `key<TAB>value` lines.
                        type: string
                        minLength: 1
                        maxLength: 65536
                      reducer:
                        description: A command that reads those lines sorted by key. Without it, or with `NONE`, the job only
                          maps.
                        type: string
                        minLength: 1
                        maxLength: 65536
                      combiner:
                        description: A command like the reducer, run any number of times on the map side.
                        type: string
                        minLength: 1
                        maxLength: 65536
                      keyFields:
                        description: How many leading tab-separated fields make the key.
                        type: integer
                        minimum: 1
                        maximum: 2147483647
                        default: 1
                      partitionFields:
                        description: How many of the key's fields choose the partition. By default, all of them.
                        type: integer
                        minimum: 1
                        maximum: 2147483647
                    required:
                    - mapper
                    x-kubernetes-validations:
                    - rule: '!has(self.partitionFields) || self.partitionFields <= self.keyFields'
                      message: 'lower partitionFields or raise keyFields: the partition is chosen by a part of the key'
                  filename:
                    description: What the names of steps and tracebacks call the source, which is otherwise `program.py`.
                    type: string
                    maxLength: 255
                    pattern: ^[^/]+$
                x-kubernetes-validations:
                - rule: '[has(self.inline), has(self.configMap), has(self.module), has(self.builtin), has(self.streaming)].exists_one(given,
                    given)'
                  message: set exactly one of inline, configMap, module, builtin and streaming
                - rule: self == oldSelf
                  message: 'cannot be changed: delete the job and apply it again, or give it a new name. Only suspend, map.parallelism,
                    reduce.parallelism, activeDeadlineSeconds, pendingTimeoutSeconds, ttlSecondsAfterFinished can change'
              params:
                description: Keyword arguments for the program's `main`.
                type: object
                x-kubernetes-preserve-unknown-fields: true
                x-kubernetes-validations:
                - rule: self == oldSelf
                  message: 'cannot be changed: delete the job and apply it again, or give it a new name. Only suspend, map.parallelism,
                    reduce.parallelism, activeDeadlineSeconds, pendingTimeoutSeconds, ttlSecondsAfterFinished can change'
              input:
                description: What `job.read()` reads.
                type: object
                properties:
                  paths:
                    description: Objects, folders or globs, as `s3://bucket/key`. An absolute path must be mounted in every
                      pod.
                    type: array
                    items:
                      type: string
                      minLength: 1
                      maxLength: 2048
                    minItems: 1
                    maxItems: 1000
                  format:
                    description: By default each file's extension decides, and anything unknown is text.
                    type: string
                    enum:
                    - arrow
                    - avro
                    - csv
                    - files
                    - json
                    - jsonl
                    - orc
                    - pairs
                    - parquet
                    - text
                  encoding:
                    description: The text encoding. By default, UTF-8.
                    type: string
                    minLength: 1
                    maxLength: 253
                  options:
                    description: Options of the reader, spelled as for `job.read`, such as `max_bad_records`.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  splitSize:
                    description: Bytes of input for each map task, such as `64Mi`.
                    x-kubernetes-int-or-string: true
                    minimum: 1
                    maxLength: 32
                    pattern: ^[0-9]+(\.[0-9]+)?([KMGT]i?|k)?$
                required:
                - paths
                x-kubernetes-validations:
                - rule: self.paths.all(path, path.startsWith('s3://') || path.startsWith('/'))
                  message: write each of paths as s3://bucket/key, or as an absolute path on a volume that every pod mounts
                - rule: self == oldSelf
                  message: 'cannot be changed: delete the job and apply it again, or give it a new name. Only suspend, map.parallelism,
                    reduce.parallelism, activeDeadlineSeconds, pendingTimeoutSeconds, ttlSecondsAfterFinished can change'
              output:
                description: Where `write()` writes. A job that only returns a result needs none.
                type: object
                properties:
                  path:
                    description: The folder that receives the part files and `_SUCCESS`, as `s3://bucket/folder/`.
                    type: string
                    minLength: 1
                    maxLength: 2048
                  format:
                    description: '`jsonl` (the default), `text`, `csv`, `parquet` or `files`. The first three take a compression:
                      `jsonl.gz`.'
                    type: string
                    minLength: 1
                    maxLength: 253
                  overwrite:
                    description: Replace an earlier job's output, once this one has committed. Otherwise existing output is
                      refused.
                    type: boolean
                    default: false
                  append:
                    description: Add to the output, which need not exist yet. Jobs may do so at the same time.
                    type: boolean
                    default: false
                  replacePartitions:
                    description: Like `append`, but first remove what the partitions that this job writes had held.
                    type: boolean
                    default: false
                  csvGuard:
                    description: Put `'` before CSV text that a spreadsheet would run as a formula. Turn it off for other
                      programs.
                    type: boolean
                    default: true
                required:
                - path
                x-kubernetes-validations:
                - rule: self.path.matches('^s3://[^/]+')
                  message: 'write path as s3://bucket/folder/: what a pod writes to its own disk is lost with the pod'
                - rule: '!has(self.format) || self.format.matches(''^(parquet|files|(jsonl|text|csv)([.](gz|bz2|xz|zst))?)$'')'
                  message: set format to jsonl, text, csv, parquet or files; the first three may end in .gz, .bz2, .xz or
                    .zst
                - rule: '(has(self.overwrite) && self.overwrite ? 1 : 0) + (has(self.append) && self.append ? 1 : 0) + (has(self.replacePartitions)
                    && self.replacePartitions ? 1 : 0) <= 1'
                  message: choose one of overwrite, append and replacePartitions
                - rule: self == oldSelf
                  message: 'cannot be changed: delete the job and apply it again, or give it a new name. Only suspend, map.parallelism,
                    reduce.parallelism, activeDeadlineSeconds, pendingTimeoutSeconds, ttlSecondsAfterFinished can change'
              storage:
                description: How to reach the store. Unset fields take the chart's defaults, unless endpoint names another
                  store.
                type: object
                properties:
                  endpoint:
                    description: The URL of an S3-compatible store, such as `http://minio.minio:9000`. By default, AWS.
                    type: string
                    minLength: 1
                    maxLength: 2048
                  secretName:
                    description: A Secret with AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY. By default, the AWS credential
                      chain applies.
                    type: string
                    minLength: 1
                    maxLength: 253
                  region:
                    description: The store's region.
                    type: string
                    minLength: 1
                    maxLength: 253
                  caBundle:
                    description: PEM certificates that the endpoint's own is checked against.
                    type: string
                    maxLength: 262144
                  scratchPath:
                    description: The folder for journals and shuffle data. By default, `_kubereduce` in the output's bucket,
                      else the input's.
                    type: string
                    minLength: 1
                    maxLength: 2048
                x-kubernetes-validations:
                - rule: '!has(self.endpoint) || self.endpoint.matches(''^https?://[^/@]+(/[^@]*)?$'')'
                  message: write endpoint as http://host:port or https://host, and put credentials in the Secret of secretName
                - rule: '!has(self.scratchPath) || self.scratchPath.matches(''^s3://[^/]+'')'
                  message: 'write scratchPath as s3://bucket/folder: every pod must reach it'
                - rule: self == oldSelf
                  message: 'cannot be changed: delete the job and apply it again, or give it a new name. Only suspend, map.parallelism,
                    reduce.parallelism, activeDeadlineSeconds, pendingTimeoutSeconds, ttlSecondsAfterFinished can change'
              buckets:
                description: The buckets that are in other stores, are public or charge their readers. spec.storage is for
                  all the others.
                type: array
                items:
                  type: object
                  properties:
                    name:
                      description: The bucket, as the job's `s3://` paths call it.
                      type: string
                      maxLength: 255
                      pattern: ^[A-Za-z0-9._-]+$
                    endpoint:
                      description: The URL of its store. By default AWS, whatever spec.storage says.
                      type: string
                      minLength: 1
                      maxLength: 2048
                    secretName:
                      description: A Secret with its AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY. Only in the job's own store
                        may it have none.
                      type: string
                      minLength: 1
                      maxLength: 253
                    anonymous:
                      description: Read it without credentials, as a public bucket.
                      type: boolean
                      default: false
                    requesterPays:
                      description: Agree to pay for the requests and the transfer.
                      type: boolean
                      default: false
                    region:
                      description: Its region.
                      type: string
                      minLength: 1
                      maxLength: 253
                    caBundle:
                      description: PEM certificates that its endpoint's own is checked against.
                      type: string
                      maxLength: 65536
                    realName:
                      description: Its name in its store, if that is not `name`, as when two stores have a bucket of one name.
                      type: string
                      maxLength: 255
                      pattern: ^[A-Za-z0-9._-]+$
                  required:
                  - name
                  x-kubernetes-validations:
                  - rule: '!has(self.endpoint) || self.endpoint.matches(''^https?://[^/@]+(/[^@]*)?$'')'
                    message: write endpoint as http://host:port or https://host, and put credentials in the Secret of secretName
                  - rule: '!has(self.anonymous) || !self.anonymous || !(has(self.secretName) || (has(self.requesterPays) &&
                      self.requesterPays))'
                    message: an anonymous bucket takes neither secretName nor requesterPays
                maxItems: 8
                x-kubernetes-validations:
                - rule: self == oldSelf
                  message: 'cannot be changed: delete the job and apply it again, or give it a new name. Only suspend, map.parallelism,
                    reduce.parallelism, activeDeadlineSeconds, pendingTimeoutSeconds, ttlSecondsAfterFinished can change'
              map:
                description: The map pods.
                type: object
                properties:
                  parallelism:
                    description: The most pods at once. Fewer start when there are fewer tasks. It may change while the job
                      runs.
                    type: integer
                    minimum: 1
                    maximum: 1000
                    default: 4
                  resources:
                    description: A pod runs one process for each CPU, or for each GPU if it has any. By default it has 1 CPU,
                      and 1Gi a CPU.
                    type: object
                    properties:
                      requests:
                        description: 'What the scheduler reserves, such as `{cpu: 2, memory: 4Gi}`.'
                        type: object
                        additionalProperties:
                          x-kubernetes-preserve-unknown-fields: true
                          minimum: 0
                          pattern: ^([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][0-9]{1,2})?$
                      limits:
                        description: What the container may not exceed. A memory request without a limit is the limit too.
                        type: object
                        additionalProperties:
                          x-kubernetes-preserve-unknown-fields: true
                          minimum: 0
                          pattern: ^([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][0-9]{1,2})?$
                    x-kubernetes-validations:
                    - rule: self == oldSelf
                      message: 'cannot be changed: delete the job and apply it again, or give it a new name. Only suspend,
                        map.parallelism, reduce.parallelism, activeDeadlineSeconds, pendingTimeoutSeconds, ttlSecondsAfterFinished
                        can change'
                  memoryCeiling:
                    description: After an out-of-memory kill, pods are replaced by ones with twice the memory, up to this
                      much.
                    x-kubernetes-int-or-string: true
                    minimum: 1
                    maxLength: 32
                    pattern: ^[0-9]+(\.[0-9]+)?([KMGT]i?|k)?$
                    x-kubernetes-validations:
                    - rule: self == oldSelf
                      message: 'cannot be changed: delete the job and apply it again, or give it a new name. Only suspend,
                        map.parallelism, reduce.parallelism, activeDeadlineSeconds, pendingTimeoutSeconds, ttlSecondsAfterFinished
                        can change'
                  template:
                    description: Merged over spec.template.
                    type: object
                    properties:
                      metadata:
                        description: Labels and annotations for the pods.
                        type: object
                        properties:
                          labels:
                            description: Labels to add. Those under kubereduce.dev/ are reserved.
                            type: object
                            additionalProperties:
                              type: string
                            maxProperties: 64
                          annotations:
                            description: Annotations to add.
                            type: object
                            additionalProperties:
                              type: string
                        x-kubernetes-validations:
                        - rule: '!has(self.labels) || self.labels.all(key, !key.startsWith(''kubereduce.dev/''))'
                          message: 'remove the labels that start with kubereduce.dev/: kubereduce sets them'
                      spec:
                        description: The fields of a Pod's spec that a job may set.
                        type: object
                        properties:
                          containers:
                            description: 'Merged by name. A sidecar need not exit: the pod is deleted when its work is done.'
                            type: array
                            items:
                              type: object
                              properties:
                                name:
                                  description: '`main` adds to kubereduce''s own container. Any other name is a container
                                    of its own, which needs an image.'
                                  type: string
                                  minLength: 1
                                  maxLength: 63
                                  default: main
                                env:
                                  description: Environment variables, merged by name.
                                  type: array
                                  items:
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                                envFrom:
                                  description: ConfigMaps and Secrets to take environment variables from.
                                  type: array
                                  items:
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                                volumeMounts:
                                  description: Mounts, merged by mountPath.
                                  type: array
                                  items:
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                                securityContext:
                                  description: Merged over defaults that pass Pod Security `restricted`.
                                  type: object
                                  x-kubernetes-preserve-unknown-fields: true
                                imagePullPolicy:
                                  description: As in a Pod.
                                  type: string
                                  enum:
                                  - Always
                                  - IfNotPresent
                                  - Never
                                lifecycle:
                                  description: As in a Pod.
                                  type: object
                                  x-kubernetes-preserve-unknown-fields: true
                                image:
                                  description: As in a Pod. Not for `main`.
                                  type: string
                                command:
                                  description: As in a Pod. Not for `main`.
                                  type: array
                                  items:
                                    type: string
                                args:
                                  description: As in a Pod. Not for `main`.
                                  type: array
                                  items:
                                    type: string
                                workingDir:
                                  description: As in a Pod. Not for `main`.
                                  type: string
                                resources:
                                  description: As in a Pod. Not for `main`.
                                  type: object
                                  properties:
                                    requests:
                                      description: 'What the scheduler reserves, such as `{cpu: 2, memory: 4Gi}`.'
                                      type: object
                                      additionalProperties:
                                        x-kubernetes-preserve-unknown-fields: true
                                        minimum: 0
                                        pattern: ^([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][0-9]{1,2})?$
                                    limits:
                                      description: What the container may not exceed. A memory request without a limit is
                                        the limit too.
                                      type: object
                                      additionalProperties:
                                        x-kubernetes-preserve-unknown-fields: true
                                        minimum: 0
                                        pattern: ^([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][0-9]{1,2})?$
                                restartPolicy:
                                  description: Makes an init container a sidecar. Not for `main`.
                                  type: string
                                  enum:
                                  - Always
                                ports:
                                  description: As in a Pod. Not for `main`.
                                  type: array
                                  items:
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                                startupProbe:
                                  description: As in a Pod. Not for `main`.
                                  type: object
                                  x-kubernetes-preserve-unknown-fields: true
                              x-kubernetes-validations:
                              - rule: self.name == 'main' || has(self.image)
                                message: give this container an image, or name it main to add to kubereduce's own container
                              - rule: self.name != 'main' || !(has(self.image) || has(self.resources))
                                message: set the main container's image in spec.image, and its resources in spec.map, spec.reduce
                                  or spec.coordinator
                              - rule: self.name != 'main' || !(has(self.command) || has(self.args) || has(self.workingDir)
                                  || has(self.ports) || has(self.restartPolicy) || has(self.startupProbe))
                                message: 'remove command, args, workingDir, ports, restartPolicy and startupProbe from the
                                  main container: kubereduce starts and watches it'
                            maxItems: 16
                          initContainers:
                            description: Merged by name.
                            type: array
                            items:
                              type: object
                              properties:
                                name:
                                  description: '`main` adds to kubereduce''s own container. Any other name is a container
                                    of its own, which needs an image.'
                                  type: string
                                  minLength: 1
                                  maxLength: 63
                                  default: main
                                env:
                                  description: Environment variables, merged by name.
                                  type: array
                                  items:
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                                envFrom:
                                  description: ConfigMaps and Secrets to take environment variables from.
                                  type: array
                                  items:
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                                volumeMounts:
                                  description: Mounts, merged by mountPath.
                                  type: array
                                  items:
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                                securityContext:
                                  description: Merged over defaults that pass Pod Security `restricted`.
                                  type: object
                                  x-kubernetes-preserve-unknown-fields: true
                                imagePullPolicy:
                                  description: As in a Pod.
                                  type: string
                                  enum:
                                  - Always
                                  - IfNotPresent
                                  - Never
                                lifecycle:
                                  description: As in a Pod.
                                  type: object
                                  x-kubernetes-preserve-unknown-fields: true
                                image:
                                  description: As in a Pod. Not for `main`.
                                  type: string
                                command:
                                  description: As in a Pod. Not for `main`.
                                  type: array
                                  items:
                                    type: string
                                args:
                                  description: As in a Pod. Not for `main`.
                                  type: array
                                  items:
                                    type: string
                                workingDir:
                                  description: As in a Pod. Not for `main`.
                                  type: string
                                resources:
                                  description: As in a Pod. Not for `main`.
                                  type: object
                                  properties:
                                    requests:
                                      description: 'What the scheduler reserves, such as `{cpu: 2, memory: 4Gi}`.'
                                      type: object
                                      additionalProperties:
                                        x-kubernetes-preserve-unknown-fields: true
                                        minimum: 0
                                        pattern: ^([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][0-9]{1,2})?$
                                    limits:
                                      description: What the container may not exceed. A memory request without a limit is
                                        the limit too.
                                      type: object
                                      additionalProperties:
                                        x-kubernetes-preserve-unknown-fields: true
                                        minimum: 0
                                        pattern: ^([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][0-9]{1,2})?$
                                restartPolicy:
                                  description: Makes an init container a sidecar. Not for `main`.
                                  type: string
                                  enum:
                                  - Always
                                ports:
                                  description: As in a Pod. Not for `main`.
                                  type: array
                                  items:
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                                startupProbe:
                                  description: As in a Pod. Not for `main`.
                                  type: object
                                  x-kubernetes-preserve-unknown-fields: true
                              x-kubernetes-validations:
                              - rule: self.name == 'main' || has(self.image)
                                message: give this container an image, or name it main to add to kubereduce's own container
                              - rule: self.name != 'main' || !(has(self.image) || has(self.resources))
                                message: set the main container's image in spec.image, and its resources in spec.map, spec.reduce
                                  or spec.coordinator
                              - rule: self.name != 'main' || !(has(self.command) || has(self.args) || has(self.workingDir)
                                  || has(self.ports) || has(self.restartPolicy) || has(self.startupProbe))
                                message: 'remove command, args, workingDir, ports, restartPolicy and startupProbe from the
                                  main container: kubereduce starts and watches it'
                            maxItems: 16
                          volumes:
                            description: Merged by name. One named `work` replaces the emptyDir at /tmp that holds spills.
                            type: array
                            items:
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                          nodeSelector:
                            description: As in a Pod.
                            type: object
                            additionalProperties:
                              type: string
                          affinity:
                            description: As in a Pod. A map pod's locality rule is added to it.
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          tolerations:
                            description: As in a Pod. An unreachable or unready node is tolerated for 30 seconds unless you
                              say otherwise.
                            type: array
                            items:
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                          topologySpreadConstraints:
                            description: As in a Pod.
                            type: array
                            items:
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                          priorityClassName:
                            description: As in a Pod.
                            type: string
                            minLength: 1
                            maxLength: 253
                          schedulerName:
                            description: As in a Pod.
                            type: string
                            minLength: 1
                            maxLength: 253
                          schedulingGates:
                            description: As in a Pod. Time behind a gate does not count towards pendingTimeoutSeconds.
                            type: array
                            items:
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                          runtimeClassName:
                            description: As in a Pod.
                            type: string
                            minLength: 1
                            maxLength: 253
                          imagePullSecrets:
                            description: As in a Pod.
                            type: array
                            items:
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                          securityContext:
                            description: Merged over defaults that pass Pod Security `restricted`.
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          hostUsers:
                            description: As in a Pod.
                            type: boolean
                          hostAliases:
                            description: As in a Pod.
                            type: array
                            items:
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                          dnsPolicy:
                            description: As in a Pod.
                            type: string
                            enum:
                            - ClusterFirst
                            - Default
                            - None
                          dnsConfig:
                            description: As in a Pod.
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          terminationGracePeriodSeconds:
                            description: As in a Pod, but 5 by default.
                            type: integer
                            minimum: 0
                            maximum: 2147483647
                    x-kubernetes-validations:
                    - rule: self == oldSelf
                      message: 'cannot be changed: delete the job and apply it again, or give it a new name. Only suspend,
                        map.parallelism, reduce.parallelism, activeDeadlineSeconds, pendingTimeoutSeconds, ttlSecondsAfterFinished
                        can change'
                default: {}
                x-kubernetes-validations:
                - rule: has(self.resources) == has(oldSelf.resources)
                  fieldPath: .resources
                  message: 'cannot be changed: delete the job and apply it again, or give it a new name. Only suspend, map.parallelism,
                    reduce.parallelism, activeDeadlineSeconds, pendingTimeoutSeconds, ttlSecondsAfterFinished can change'
                - rule: has(self.memoryCeiling) == has(oldSelf.memoryCeiling)
                  fieldPath: .memoryCeiling
                  message: 'cannot be changed: delete the job and apply it again, or give it a new name. Only suspend, map.parallelism,
                    reduce.parallelism, activeDeadlineSeconds, pendingTimeoutSeconds, ttlSecondsAfterFinished can change'
                - rule: has(self.template) == has(oldSelf.template)
                  fieldPath: .template
                  message: 'cannot be changed: delete the job and apply it again, or give it a new name. Only suspend, map.parallelism,
                    reduce.parallelism, activeDeadlineSeconds, pendingTimeoutSeconds, ttlSecondsAfterFinished can change'
              reduce:
                description: The reduce pods.
                type: object
                properties:
                  parallelism:
                    description: The most pods at once. Fewer start when there are fewer tasks. It may change while the job
                      runs.
                    type: integer
                    minimum: 1
                    maximum: 1000
                    default: 4
                  resources:
                    description: A pod runs one process for each CPU, or for each GPU if it has any. By default it has 1 CPU,
                      and 1Gi a CPU.
                    type: object
                    properties:
                      requests:
                        description: 'What the scheduler reserves, such as `{cpu: 2, memory: 4Gi}`.'
                        type: object
                        additionalProperties:
                          x-kubernetes-preserve-unknown-fields: true
                          minimum: 0
                          pattern: ^([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][0-9]{1,2})?$
                      limits:
                        description: What the container may not exceed. A memory request without a limit is the limit too.
                        type: object
                        additionalProperties:
                          x-kubernetes-preserve-unknown-fields: true
                          minimum: 0
                          pattern: ^([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][0-9]{1,2})?$
                    x-kubernetes-validations:
                    - rule: self == oldSelf
                      message: 'cannot be changed: delete the job and apply it again, or give it a new name. Only suspend,
                        map.parallelism, reduce.parallelism, activeDeadlineSeconds, pendingTimeoutSeconds, ttlSecondsAfterFinished
                        can change'
                  memoryCeiling:
                    description: After an out-of-memory kill, pods are replaced by ones with twice the memory, up to this
                      much.
                    x-kubernetes-int-or-string: true
                    minimum: 1
                    maxLength: 32
                    pattern: ^[0-9]+(\.[0-9]+)?([KMGT]i?|k)?$
                    x-kubernetes-validations:
                    - rule: self == oldSelf
                      message: 'cannot be changed: delete the job and apply it again, or give it a new name. Only suspend,
                        map.parallelism, reduce.parallelism, activeDeadlineSeconds, pendingTimeoutSeconds, ttlSecondsAfterFinished
                        can change'
                  template:
                    description: Merged over spec.template.
                    type: object
                    properties:
                      metadata:
                        description: Labels and annotations for the pods.
                        type: object
                        properties:
                          labels:
                            description: Labels to add. Those under kubereduce.dev/ are reserved.
                            type: object
                            additionalProperties:
                              type: string
                            maxProperties: 64
                          annotations:
                            description: Annotations to add.
                            type: object
                            additionalProperties:
                              type: string
                        x-kubernetes-validations:
                        - rule: '!has(self.labels) || self.labels.all(key, !key.startsWith(''kubereduce.dev/''))'
                          message: 'remove the labels that start with kubereduce.dev/: kubereduce sets them'
                      spec:
                        description: The fields of a Pod's spec that a job may set.
                        type: object
                        properties:
                          containers:
                            description: 'Merged by name. A sidecar need not exit: the pod is deleted when its work is done.'
                            type: array
                            items:
                              type: object
                              properties:
                                name:
                                  description: '`main` adds to kubereduce''s own container. Any other name is a container
                                    of its own, which needs an image.'
                                  type: string
                                  minLength: 1
                                  maxLength: 63
                                  default: main
                                env:
                                  description: Environment variables, merged by name.
                                  type: array
                                  items:
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                                envFrom:
                                  description: ConfigMaps and Secrets to take environment variables from.
                                  type: array
                                  items:
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                                volumeMounts:
                                  description: Mounts, merged by mountPath.
                                  type: array
                                  items:
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                                securityContext:
                                  description: Merged over defaults that pass Pod Security `restricted`.
                                  type: object
                                  x-kubernetes-preserve-unknown-fields: true
                                imagePullPolicy:
                                  description: As in a Pod.
                                  type: string
                                  enum:
                                  - Always
                                  - IfNotPresent
                                  - Never
                                lifecycle:
                                  description: As in a Pod.
                                  type: object
                                  x-kubernetes-preserve-unknown-fields: true
                                image:
                                  description: As in a Pod. Not for `main`.
                                  type: string
                                command:
                                  description: As in a Pod. Not for `main`.
                                  type: array
                                  items:
                                    type: string
                                args:
                                  description: As in a Pod. Not for `main`.
                                  type: array
                                  items:
                                    type: string
                                workingDir:
                                  description: As in a Pod. Not for `main`.
                                  type: string
                                resources:
                                  description: As in a Pod. Not for `main`.
                                  type: object
                                  properties:
                                    requests:
                                      description: 'What the scheduler reserves, such as `{cpu: 2, memory: 4Gi}`.'
                                      type: object
                                      additionalProperties:
                                        x-kubernetes-preserve-unknown-fields: true
                                        minimum: 0
                                        pattern: ^([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][0-9]{1,2})?$
                                    limits:
                                      description: What the container may not exceed. A memory request without a limit is
                                        the limit too.
                                      type: object
                                      additionalProperties:
                                        x-kubernetes-preserve-unknown-fields: true
                                        minimum: 0
                                        pattern: ^([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][0-9]{1,2})?$
                                restartPolicy:
                                  description: Makes an init container a sidecar. Not for `main`.
                                  type: string
                                  enum:
                                  - Always
                                ports:
                                  description: As in a Pod. Not for `main`.
                                  type: array
                                  items:
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                                startupProbe:
                                  description: As in a Pod. Not for `main`.
                                  type: object
                                  x-kubernetes-preserve-unknown-fields: true
                              x-kubernetes-validations:
                              - rule: self.name == 'main' || has(self.image)
                                message: give this container an image, or name it main to add to kubereduce's own container
                              - rule: self.name != 'main' || !(has(self.image) || has(self.resources))
                                message: set the main container's image in spec.image, and its resources in spec.map, spec.reduce
                                  or spec.coordinator
                              - rule: self.name != 'main' || !(has(self.command) || has(self.args) || has(self.workingDir)
                                  || has(self.ports) || has(self.restartPolicy) || has(self.startupProbe))
                                message: 'remove command, args, workingDir, ports, restartPolicy and startupProbe from the
                                  main container: kubereduce starts and watches it'
                            maxItems: 16
                          initContainers:
                            description: Merged by name.
                            type: array
                            items:
                              type: object
                              properties:
                                name:
                                  description: '`main` adds to kubereduce''s own container. Any other name is a container
                                    of its own, which needs an image.'
                                  type: string
                                  minLength: 1
                                  maxLength: 63
                                  default: main
                                env:
                                  description: Environment variables, merged by name.
                                  type: array
                                  items:
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                                envFrom:
                                  description: ConfigMaps and Secrets to take environment variables from.
                                  type: array
                                  items:
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                                volumeMounts:
                                  description: Mounts, merged by mountPath.
                                  type: array
                                  items:
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                                securityContext:
                                  description: Merged over defaults that pass Pod Security `restricted`.
                                  type: object
                                  x-kubernetes-preserve-unknown-fields: true
                                imagePullPolicy:
                                  description: As in a Pod.
                                  type: string
                                  enum:
                                  - Always
                                  - IfNotPresent
                                  - Never
                                lifecycle:
                                  description: As in a Pod.
                                  type: object
                                  x-kubernetes-preserve-unknown-fields: true
                                image:
                                  description: As in a Pod. Not for `main`.
                                  type: string
                                command:
                                  description: As in a Pod. Not for `main`.
                                  type: array
                                  items:
                                    type: string
                                args:
                                  description: As in a Pod. Not for `main`.
                                  type: array
                                  items:
                                    type: string
                                workingDir:
                                  description: As in a Pod. Not for `main`.
                                  type: string
                                resources:
                                  description: As in a Pod. Not for `main`.
                                  type: object
                                  properties:
                                    requests:
                                      description: 'What the scheduler reserves, such as `{cpu: 2, memory: 4Gi}`.'
                                      type: object
                                      additionalProperties:
                                        x-kubernetes-preserve-unknown-fields: true
                                        minimum: 0
                                        pattern: ^([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][0-9]{1,2})?$
                                    limits:
                                      description: What the container may not exceed. A memory request without a limit is
                                        the limit too.
                                      type: object
                                      additionalProperties:
                                        x-kubernetes-preserve-unknown-fields: true
                                        minimum: 0
                                        pattern: ^([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][0-9]{1,2})?$
                                restartPolicy:
                                  description: Makes an init container a sidecar. Not for `main`.
                                  type: string
                                  enum:
                                  - Always
                                ports:
                                  description: As in a Pod. Not for `main`.
                                  type: array
                                  items:
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                                startupProbe:
                                  description: As in a Pod. Not for `main`.
                                  type: object
                                  x-kubernetes-preserve-unknown-fields: true
                              x-kubernetes-validations:
                              - rule: self.name == 'main' || has(self.image)
                                message: give this container an image, or name it main to add to kubereduce's own container
                              - rule: self.name != 'main' || !(has(self.image) || has(self.resources))
                                message: set the main container's image in spec.image, and its resources in spec.map, spec.reduce
                                  or spec.coordinator
                              - rule: self.name != 'main' || !(has(self.command) || has(self.args) || has(self.workingDir)
                                  || has(self.ports) || has(self.restartPolicy) || has(self.startupProbe))
                                message: 'remove command, args, workingDir, ports, restartPolicy and startupProbe from the
                                  main container: kubereduce starts and watches it'
                            maxItems: 16
                          volumes:
                            description: Merged by name. One named `work` replaces the emptyDir at /tmp that holds spills.
                            type: array
                            items:
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                          nodeSelector:
                            description: As in a Pod.
                            type: object
                            additionalProperties:
                              type: string
                          affinity:
                            description: As in a Pod. A map pod's locality rule is added to it.
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          tolerations:
                            description: As in a Pod. An unreachable or unready node is tolerated for 30 seconds unless you
                              say otherwise.
                            type: array
                            items:
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                          topologySpreadConstraints:
                            description: As in a Pod.
                            type: array
                            items:
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                          priorityClassName:
                            description: As in a Pod.
                            type: string
                            minLength: 1
                            maxLength: 253
                          schedulerName:
                            description: As in a Pod.
                            type: string
                            minLength: 1
                            maxLength: 253
                          schedulingGates:
                            description: As in a Pod. Time behind a gate does not count towards pendingTimeoutSeconds.
                            type: array
                            items:
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                          runtimeClassName:
                            description: As in a Pod.
                            type: string
                            minLength: 1
                            maxLength: 253
                          imagePullSecrets:
                            description: As in a Pod.
                            type: array
                            items:
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                          securityContext:
                            description: Merged over defaults that pass Pod Security `restricted`.
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          hostUsers:
                            description: As in a Pod.
                            type: boolean
                          hostAliases:
                            description: As in a Pod.
                            type: array
                            items:
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                          dnsPolicy:
                            description: As in a Pod.
                            type: string
                            enum:
                            - ClusterFirst
                            - Default
                            - None
                          dnsConfig:
                            description: As in a Pod.
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          terminationGracePeriodSeconds:
                            description: As in a Pod, but 5 by default.
                            type: integer
                            minimum: 0
                            maximum: 2147483647
                    x-kubernetes-validations:
                    - rule: self == oldSelf
                      message: 'cannot be changed: delete the job and apply it again, or give it a new name. Only suspend,
                        map.parallelism, reduce.parallelism, activeDeadlineSeconds, pendingTimeoutSeconds, ttlSecondsAfterFinished
                        can change'
                  partitions:
                    description: The number of reduce tasks in a round, and so of output files. By default it follows from
                      the data's size. A streaming job has 1 by default, and with 0 it only maps.
                    type: integer
                    minimum: 0
                    maximum: 100000
                    x-kubernetes-validations:
                    - rule: self == oldSelf
                      message: 'cannot be changed: delete the job and apply it again, or give it a new name. Only suspend,
                        map.parallelism, reduce.parallelism, activeDeadlineSeconds, pendingTimeoutSeconds, ttlSecondsAfterFinished
                        can change'
                default: {}
                x-kubernetes-validations:
                - rule: has(self.resources) == has(oldSelf.resources)
                  fieldPath: .resources
                  message: 'cannot be changed: delete the job and apply it again, or give it a new name. Only suspend, map.parallelism,
                    reduce.parallelism, activeDeadlineSeconds, pendingTimeoutSeconds, ttlSecondsAfterFinished can change'
                - rule: has(self.memoryCeiling) == has(oldSelf.memoryCeiling)
                  fieldPath: .memoryCeiling
                  message: 'cannot be changed: delete the job and apply it again, or give it a new name. Only suspend, map.parallelism,
                    reduce.parallelism, activeDeadlineSeconds, pendingTimeoutSeconds, ttlSecondsAfterFinished can change'
                - rule: has(self.template) == has(oldSelf.template)
                  fieldPath: .template
                  message: 'cannot be changed: delete the job and apply it again, or give it a new name. Only suspend, map.parallelism,
                    reduce.parallelism, activeDeadlineSeconds, pendingTimeoutSeconds, ttlSecondsAfterFinished can change'
                - rule: has(self.partitions) == has(oldSelf.partitions)
                  fieldPath: .partitions
                  message: 'cannot be changed: delete the job and apply it again, or give it a new name. Only suspend, map.parallelism,
                    reduce.parallelism, activeDeadlineSeconds, pendingTimeoutSeconds, ttlSecondsAfterFinished can change'
              coordinator:
                description: The pod that runs `main` and hands out tasks.
                type: object
                properties:
                  resources:
                    description: By default it requests 100m CPU and 256Mi, with a limit of 1Gi. What `main` collects must
                      fit.
                    type: object
                    properties:
                      requests:
                        description: 'What the scheduler reserves, such as `{cpu: 2, memory: 4Gi}`.'
                        type: object
                        additionalProperties:
                          x-kubernetes-preserve-unknown-fields: true
                          minimum: 0
                          pattern: ^([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][0-9]{1,2})?$
                      limits:
                        description: What the container may not exceed. A memory request without a limit is the limit too.
                        type: object
                        additionalProperties:
                          x-kubernetes-preserve-unknown-fields: true
                          minimum: 0
                          pattern: ^([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][0-9]{1,2})?$
                  template:
                    description: Merged over spec.template.
                    type: object
                    properties:
                      metadata:
                        description: Labels and annotations for the pods.
                        type: object
                        properties:
                          labels:
                            description: Labels to add. Those under kubereduce.dev/ are reserved.
                            type: object
                            additionalProperties:
                              type: string
                            maxProperties: 64
                          annotations:
                            description: Annotations to add.
                            type: object
                            additionalProperties:
                              type: string
                        x-kubernetes-validations:
                        - rule: '!has(self.labels) || self.labels.all(key, !key.startsWith(''kubereduce.dev/''))'
                          message: 'remove the labels that start with kubereduce.dev/: kubereduce sets them'
                      spec:
                        description: The fields of a Pod's spec that a job may set.
                        type: object
                        properties:
                          containers:
                            description: 'Merged by name. A sidecar need not exit: the pod is deleted when its work is done.'
                            type: array
                            items:
                              type: object
                              properties:
                                name:
                                  description: '`main` adds to kubereduce''s own container. Any other name is a container
                                    of its own, which needs an image.'
                                  type: string
                                  minLength: 1
                                  maxLength: 63
                                  default: main
                                env:
                                  description: Environment variables, merged by name.
                                  type: array
                                  items:
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                                envFrom:
                                  description: ConfigMaps and Secrets to take environment variables from.
                                  type: array
                                  items:
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                                volumeMounts:
                                  description: Mounts, merged by mountPath.
                                  type: array
                                  items:
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                                securityContext:
                                  description: Merged over defaults that pass Pod Security `restricted`.
                                  type: object
                                  x-kubernetes-preserve-unknown-fields: true
                                imagePullPolicy:
                                  description: As in a Pod.
                                  type: string
                                  enum:
                                  - Always
                                  - IfNotPresent
                                  - Never
                                lifecycle:
                                  description: As in a Pod.
                                  type: object
                                  x-kubernetes-preserve-unknown-fields: true
                                image:
                                  description: As in a Pod. Not for `main`.
                                  type: string
                                command:
                                  description: As in a Pod. Not for `main`.
                                  type: array
                                  items:
                                    type: string
                                args:
                                  description: As in a Pod. Not for `main`.
                                  type: array
                                  items:
                                    type: string
                                workingDir:
                                  description: As in a Pod. Not for `main`.
                                  type: string
                                resources:
                                  description: As in a Pod. Not for `main`.
                                  type: object
                                  properties:
                                    requests:
                                      description: 'What the scheduler reserves, such as `{cpu: 2, memory: 4Gi}`.'
                                      type: object
                                      additionalProperties:
                                        x-kubernetes-preserve-unknown-fields: true
                                        minimum: 0
                                        pattern: ^([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][0-9]{1,2})?$
                                    limits:
                                      description: What the container may not exceed. A memory request without a limit is
                                        the limit too.
                                      type: object
                                      additionalProperties:
                                        x-kubernetes-preserve-unknown-fields: true
                                        minimum: 0
                                        pattern: ^([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][0-9]{1,2})?$
                                restartPolicy:
                                  description: Makes an init container a sidecar. Not for `main`.
                                  type: string
                                  enum:
                                  - Always
                                ports:
                                  description: As in a Pod. Not for `main`.
                                  type: array
                                  items:
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                                startupProbe:
                                  description: As in a Pod. Not for `main`.
                                  type: object
                                  x-kubernetes-preserve-unknown-fields: true
                              x-kubernetes-validations:
                              - rule: self.name == 'main' || has(self.image)
                                message: give this container an image, or name it main to add to kubereduce's own container
                              - rule: self.name != 'main' || !(has(self.image) || has(self.resources))
                                message: set the main container's image in spec.image, and its resources in spec.map, spec.reduce
                                  or spec.coordinator
                              - rule: self.name != 'main' || !(has(self.command) || has(self.args) || has(self.workingDir)
                                  || has(self.ports) || has(self.restartPolicy) || has(self.startupProbe))
                                message: 'remove command, args, workingDir, ports, restartPolicy and startupProbe from the
                                  main container: kubereduce starts and watches it'
                            maxItems: 16
                          initContainers:
                            description: Merged by name.
                            type: array
                            items:
                              type: object
                              properties:
                                name:
                                  description: '`main` adds to kubereduce''s own container. Any other name is a container
                                    of its own, which needs an image.'
                                  type: string
                                  minLength: 1
                                  maxLength: 63
                                  default: main
                                env:
                                  description: Environment variables, merged by name.
                                  type: array
                                  items:
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                                envFrom:
                                  description: ConfigMaps and Secrets to take environment variables from.
                                  type: array
                                  items:
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                                volumeMounts:
                                  description: Mounts, merged by mountPath.
                                  type: array
                                  items:
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                                securityContext:
                                  description: Merged over defaults that pass Pod Security `restricted`.
                                  type: object
                                  x-kubernetes-preserve-unknown-fields: true
                                imagePullPolicy:
                                  description: As in a Pod.
                                  type: string
                                  enum:
                                  - Always
                                  - IfNotPresent
                                  - Never
                                lifecycle:
                                  description: As in a Pod.
                                  type: object
                                  x-kubernetes-preserve-unknown-fields: true
                                image:
                                  description: As in a Pod. Not for `main`.
                                  type: string
                                command:
                                  description: As in a Pod. Not for `main`.
                                  type: array
                                  items:
                                    type: string
                                args:
                                  description: As in a Pod. Not for `main`.
                                  type: array
                                  items:
                                    type: string
                                workingDir:
                                  description: As in a Pod. Not for `main`.
                                  type: string
                                resources:
                                  description: As in a Pod. Not for `main`.
                                  type: object
                                  properties:
                                    requests:
                                      description: 'What the scheduler reserves, such as `{cpu: 2, memory: 4Gi}`.'
                                      type: object
                                      additionalProperties:
                                        x-kubernetes-preserve-unknown-fields: true
                                        minimum: 0
                                        pattern: ^([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][0-9]{1,2})?$
                                    limits:
                                      description: What the container may not exceed. A memory request without a limit is
                                        the limit too.
                                      type: object
                                      additionalProperties:
                                        x-kubernetes-preserve-unknown-fields: true
                                        minimum: 0
                                        pattern: ^([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][0-9]{1,2})?$
                                restartPolicy:
                                  description: Makes an init container a sidecar. Not for `main`.
                                  type: string
                                  enum:
                                  - Always
                                ports:
                                  description: As in a Pod. Not for `main`.
                                  type: array
                                  items:
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                                startupProbe:
                                  description: As in a Pod. Not for `main`.
                                  type: object
                                  x-kubernetes-preserve-unknown-fields: true
                              x-kubernetes-validations:
                              - rule: self.name == 'main' || has(self.image)
                                message: give this container an image, or name it main to add to kubereduce's own container
                              - rule: self.name != 'main' || !(has(self.image) || has(self.resources))
                                message: set the main container's image in spec.image, and its resources in spec.map, spec.reduce
                                  or spec.coordinator
                              - rule: self.name != 'main' || !(has(self.command) || has(self.args) || has(self.workingDir)
                                  || has(self.ports) || has(self.restartPolicy) || has(self.startupProbe))
                                message: 'remove command, args, workingDir, ports, restartPolicy and startupProbe from the
                                  main container: kubereduce starts and watches it'
                            maxItems: 16
                          volumes:
                            description: Merged by name. One named `work` replaces the emptyDir at /tmp that holds spills.
                            type: array
                            items:
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                          nodeSelector:
                            description: As in a Pod.
                            type: object
                            additionalProperties:
                              type: string
                          affinity:
                            description: As in a Pod. A map pod's locality rule is added to it.
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          tolerations:
                            description: As in a Pod. An unreachable or unready node is tolerated for 30 seconds unless you
                              say otherwise.
                            type: array
                            items:
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                          topologySpreadConstraints:
                            description: As in a Pod.
                            type: array
                            items:
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                          priorityClassName:
                            description: As in a Pod.
                            type: string
                            minLength: 1
                            maxLength: 253
                          schedulerName:
                            description: As in a Pod.
                            type: string
                            minLength: 1
                            maxLength: 253
                          schedulingGates:
                            description: As in a Pod. Time behind a gate does not count towards pendingTimeoutSeconds.
                            type: array
                            items:
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                          runtimeClassName:
                            description: As in a Pod.
                            type: string
                            minLength: 1
                            maxLength: 253
                          imagePullSecrets:
                            description: As in a Pod.
                            type: array
                            items:
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                          securityContext:
                            description: Merged over defaults that pass Pod Security `restricted`.
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          hostUsers:
                            description: As in a Pod.
                            type: boolean
                          hostAliases:
                            description: As in a Pod.
                            type: array
                            items:
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                          dnsPolicy:
                            description: As in a Pod.
                            type: string
                            enum:
                            - ClusterFirst
                            - Default
                            - None
                          dnsConfig:
                            description: As in a Pod.
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          terminationGracePeriodSeconds:
                            description: As in a Pod, but 5 by default.
                            type: integer
                            minimum: 0
                            maximum: 2147483647
                x-kubernetes-validations:
                - rule: self == oldSelf
                  message: 'cannot be changed: delete the job and apply it again, or give it a new name. Only suspend, map.parallelism,
                    reduce.parallelism, activeDeadlineSeconds, pendingTimeoutSeconds, ttlSecondsAfterFinished can change'
              template:
                description: Additions to every pod of the job.
                type: object
                properties:
                  metadata:
                    description: Labels and annotations for the pods.
                    type: object
                    properties:
                      labels:
                        description: Labels to add. Those under kubereduce.dev/ are reserved.
                        type: object
                        additionalProperties:
                          type: string
                        maxProperties: 64
                      annotations:
                        description: Annotations to add.
                        type: object
                        additionalProperties:
                          type: string
                    x-kubernetes-validations:
                    - rule: '!has(self.labels) || self.labels.all(key, !key.startsWith(''kubereduce.dev/''))'
                      message: 'remove the labels that start with kubereduce.dev/: kubereduce sets them'
                  spec:
                    description: The fields of a Pod's spec that a job may set.
                    type: object
                    properties:
                      containers:
                        description: 'Merged by name. A sidecar need not exit: the pod is deleted when its work is done.'
                        type: array
                        items:
                          type: object
                          properties:
                            name:
                              description: '`main` adds to kubereduce''s own container. Any other name is a container of its
                                own, which needs an image.'
                              type: string
                              minLength: 1
                              maxLength: 63
                              default: main
                            env:
                              description: Environment variables, merged by name.
                              type: array
                              items:
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                            envFrom:
                              description: ConfigMaps and Secrets to take environment variables from.
                              type: array
                              items:
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                            volumeMounts:
                              description: Mounts, merged by mountPath.
                              type: array
                              items:
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                            securityContext:
                              description: Merged over defaults that pass Pod Security `restricted`.
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            imagePullPolicy:
                              description: As in a Pod.
                              type: string
                              enum:
                              - Always
                              - IfNotPresent
                              - Never
                            lifecycle:
                              description: As in a Pod.
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            image:
                              description: As in a Pod. Not for `main`.
                              type: string
                            command:
                              description: As in a Pod. Not for `main`.
                              type: array
                              items:
                                type: string
                            args:
                              description: As in a Pod. Not for `main`.
                              type: array
                              items:
                                type: string
                            workingDir:
                              description: As in a Pod. Not for `main`.
                              type: string
                            resources:
                              description: As in a Pod. Not for `main`.
                              type: object
                              properties:
                                requests:
                                  description: 'What the scheduler reserves, such as `{cpu: 2, memory: 4Gi}`.'
                                  type: object
                                  additionalProperties:
                                    x-kubernetes-preserve-unknown-fields: true
                                    minimum: 0
                                    pattern: ^([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][0-9]{1,2})?$
                                limits:
                                  description: What the container may not exceed. A memory request without a limit is the
                                    limit too.
                                  type: object
                                  additionalProperties:
                                    x-kubernetes-preserve-unknown-fields: true
                                    minimum: 0
                                    pattern: ^([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][0-9]{1,2})?$
                            restartPolicy:
                              description: Makes an init container a sidecar. Not for `main`.
                              type: string
                              enum:
                              - Always
                            ports:
                              description: As in a Pod. Not for `main`.
                              type: array
                              items:
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                            startupProbe:
                              description: As in a Pod. Not for `main`.
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                          x-kubernetes-validations:
                          - rule: self.name == 'main' || has(self.image)
                            message: give this container an image, or name it main to add to kubereduce's own container
                          - rule: self.name != 'main' || !(has(self.image) || has(self.resources))
                            message: set the main container's image in spec.image, and its resources in spec.map, spec.reduce
                              or spec.coordinator
                          - rule: self.name != 'main' || !(has(self.command) || has(self.args) || has(self.workingDir) ||
                              has(self.ports) || has(self.restartPolicy) || has(self.startupProbe))
                            message: 'remove command, args, workingDir, ports, restartPolicy and startupProbe from the main
                              container: kubereduce starts and watches it'
                        maxItems: 16
                      initContainers:
                        description: Merged by name.
                        type: array
                        items:
                          type: object
                          properties:
                            name:
                              description: '`main` adds to kubereduce''s own container. Any other name is a container of its
                                own, which needs an image.'
                              type: string
                              minLength: 1
                              maxLength: 63
                              default: main
                            env:
                              description: Environment variables, merged by name.
                              type: array
                              items:
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                            envFrom:
                              description: ConfigMaps and Secrets to take environment variables from.
                              type: array
                              items:
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                            volumeMounts:
                              description: Mounts, merged by mountPath.
                              type: array
                              items:
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                            securityContext:
                              description: Merged over defaults that pass Pod Security `restricted`.
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            imagePullPolicy:
                              description: As in a Pod.
                              type: string
                              enum:
                              - Always
                              - IfNotPresent
                              - Never
                            lifecycle:
                              description: As in a Pod.
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            image:
                              description: As in a Pod. Not for `main`.
                              type: string
                            command:
                              description: As in a Pod. Not for `main`.
                              type: array
                              items:
                                type: string
                            args:
                              description: As in a Pod. Not for `main`.
                              type: array
                              items:
                                type: string
                            workingDir:
                              description: As in a Pod. Not for `main`.
                              type: string
                            resources:
                              description: As in a Pod. Not for `main`.
                              type: object
                              properties:
                                requests:
                                  description: 'What the scheduler reserves, such as `{cpu: 2, memory: 4Gi}`.'
                                  type: object
                                  additionalProperties:
                                    x-kubernetes-preserve-unknown-fields: true
                                    minimum: 0
                                    pattern: ^([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][0-9]{1,2})?$
                                limits:
                                  description: What the container may not exceed. A memory request without a limit is the
                                    limit too.
                                  type: object
                                  additionalProperties:
                                    x-kubernetes-preserve-unknown-fields: true
                                    minimum: 0
                                    pattern: ^([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][0-9]{1,2})?$
                            restartPolicy:
                              description: Makes an init container a sidecar. Not for `main`.
                              type: string
                              enum:
                              - Always
                            ports:
                              description: As in a Pod. Not for `main`.
                              type: array
                              items:
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                            startupProbe:
                              description: As in a Pod. Not for `main`.
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                          x-kubernetes-validations:
                          - rule: self.name == 'main' || has(self.image)
                            message: give this container an image, or name it main to add to kubereduce's own container
                          - rule: self.name != 'main' || !(has(self.image) || has(self.resources))
                            message: set the main container's image in spec.image, and its resources in spec.map, spec.reduce
                              or spec.coordinator
                          - rule: self.name != 'main' || !(has(self.command) || has(self.args) || has(self.workingDir) ||
                              has(self.ports) || has(self.restartPolicy) || has(self.startupProbe))
                            message: 'remove command, args, workingDir, ports, restartPolicy and startupProbe from the main
                              container: kubereduce starts and watches it'
                        maxItems: 16
                      volumes:
                        description: Merged by name. One named `work` replaces the emptyDir at /tmp that holds spills.
                        type: array
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                      nodeSelector:
                        description: As in a Pod.
                        type: object
                        additionalProperties:
                          type: string
                      affinity:
                        description: As in a Pod. A map pod's locality rule is added to it.
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      tolerations:
                        description: As in a Pod. An unreachable or unready node is tolerated for 30 seconds unless you say
                          otherwise.
                        type: array
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                      topologySpreadConstraints:
                        description: As in a Pod.
                        type: array
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                      priorityClassName:
                        description: As in a Pod.
                        type: string
                        minLength: 1
                        maxLength: 253
                      schedulerName:
                        description: As in a Pod.
                        type: string
                        minLength: 1
                        maxLength: 253
                      schedulingGates:
                        description: As in a Pod. Time behind a gate does not count towards pendingTimeoutSeconds.
                        type: array
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                      runtimeClassName:
                        description: As in a Pod.
                        type: string
                        minLength: 1
                        maxLength: 253
                      imagePullSecrets:
                        description: As in a Pod.
                        type: array
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                      securityContext:
                        description: Merged over defaults that pass Pod Security `restricted`.
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      hostUsers:
                        description: As in a Pod.
                        type: boolean
                      hostAliases:
                        description: As in a Pod.
                        type: array
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                      dnsPolicy:
                        description: As in a Pod.
                        type: string
                        enum:
                        - ClusterFirst
                        - Default
                        - None
                      dnsConfig:
                        description: As in a Pod.
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      terminationGracePeriodSeconds:
                        description: As in a Pod, but 5 by default.
                        type: integer
                        minimum: 0
                        maximum: 2147483647
                x-kubernetes-validations:
                - rule: self == oldSelf
                  message: 'cannot be changed: delete the job and apply it again, or give it a new name. Only suspend, map.parallelism,
                    reduce.parallelism, activeDeadlineSeconds, pendingTimeoutSeconds, ttlSecondsAfterFinished can change'
              image:
                description: An image built on kubereduce's own, which is the default.
                type: string
                minLength: 1
                maxLength: 2048
                x-kubernetes-validations:
                - rule: self == oldSelf
                  message: 'cannot be changed: delete the job and apply it again, or give it a new name. Only suspend, map.parallelism,
                    reduce.parallelism, activeDeadlineSeconds, pendingTimeoutSeconds, ttlSecondsAfterFinished can change'
              files:
                description: A ConfigMap of helper files, placed in the working folder and on `sys.path`.
                type: string
                minLength: 1
                maxLength: 253
                x-kubernetes-validations:
                - rule: self == oldSelf
                  message: 'cannot be changed: delete the job and apply it again, or give it a new name. Only suspend, map.parallelism,
                    reduce.parallelism, activeDeadlineSeconds, pendingTimeoutSeconds, ttlSecondsAfterFinished can change'
              serviceAccountName:
                description: The pods' ServiceAccount, for cloud identity. Its API token is not mounted.
                type: string
                minLength: 1
                maxLength: 253
                x-kubernetes-validations:
                - rule: self == oldSelf
                  message: 'cannot be changed: delete the job and apply it again, or give it a new name. Only suspend, map.parallelism,
                    reduce.parallelism, activeDeadlineSeconds, pendingTimeoutSeconds, ttlSecondsAfterFinished can change'
              locality:
                description: Places map pods near their input.
                type: object
                properties:
                  rules:
                    description: Which nodes are near which input.
                    type: array
                    items:
                      type: object
                      properties:
                        prefix:
                          description: The input whose URL starts with this. The longest matching prefix wins.
                          type: string
                          minLength: 1
                          maxLength: 2048
                        nodeSelector:
                          description: The labels of the nodes that are near that input.
                          type: object
                          additionalProperties:
                            type: string
                          minProperties: 1
                          maxProperties: 16
                      required:
                      - prefix
                      - nodeSelector
                    minItems: 1
                    maxItems: 64
                  policy:
                    description: Under Required a split is read only on its rule's nodes. Under Preferred an idle pod elsewhere
                      may too.
                    type: string
                    enum:
                    - Preferred
                    - Required
                    default: Preferred
                required:
                - rules
                x-kubernetes-validations:
                - rule: self.rules.all(rule, rule.prefix.startsWith('s3://') || rule.prefix.startsWith('/'))
                  message: start each rule's prefix as the input's paths start, with s3://bucket/ or /
                - rule: self == oldSelf
                  message: 'cannot be changed: delete the job and apply it again, or give it a new name. Only suspend, map.parallelism,
                    reduce.parallelism, activeDeadlineSeconds, pendingTimeoutSeconds, ttlSecondsAfterFinished can change'
              suspend:
                description: Free every pod. When it is cleared, the job resumes and keeps its finished tasks.
                type: boolean
                default: false
              activeDeadlineSeconds:
                description: The job fails this long after status.startTime. As for a Job, resuming restarts the clock.
                type: integer
                minimum: 1
                maximum: 2147483647
              pendingTimeoutSeconds:
                description: The job fails after this long without a pod that it needs. A full quota or a scheduling gate
                  does not count.
                type: integer
                minimum: 1
                maximum: 2147483647
                default: 900
              ttlSecondsAfterFinished:
                description: The resource is deleted this long after it finishes. Its output stays.
                type: integer
                minimum: 0
                maximum: 2147483647
              reuse:
                description: A folder that keeps task results across jobs, so that only the work that has changed is done.
                type: string
                minLength: 1
                maxLength: 2048
                x-kubernetes-validations:
                - rule: self == oldSelf
                  message: 'cannot be changed: delete the job and apply it again, or give it a new name. Only suspend, map.parallelism,
                    reduce.parallelism, activeDeadlineSeconds, pendingTimeoutSeconds, ttlSecondsAfterFinished can change'
              packageIndex:
                description: The URL of the package index for the dependencies that the program declares.
                type: string
                minLength: 1
                maxLength: 2048
                x-kubernetes-validations:
                - rule: self == oldSelf
                  message: 'cannot be changed: delete the job and apply it again, or give it a new name. Only suspend, map.parallelism,
                    reduce.parallelism, activeDeadlineSeconds, pendingTimeoutSeconds, ttlSecondsAfterFinished can change'
              maxAttempts:
                description: How often a task, or a coordinator that makes no progress, may fail. Evictions do not count.
                type: integer
                minimum: 1
                maximum: 100
                default: 4
                x-kubernetes-validations:
                - rule: self == oldSelf
                  message: 'cannot be changed: delete the job and apply it again, or give it a new name. Only suspend, map.parallelism,
                    reduce.parallelism, activeDeadlineSeconds, pendingTimeoutSeconds, ttlSecondsAfterFinished can change'
              speculation:
                description: Run a second copy of a straggling task and keep the first result. Turn it off if tasks have side
                  effects.
                type: boolean
                default: true
                x-kubernetes-validations:
                - rule: self == oldSelf
                  message: 'cannot be changed: delete the job and apply it again, or give it a new name. Only suspend, map.parallelism,
                    reduce.parallelism, activeDeadlineSeconds, pendingTimeoutSeconds, ttlSecondsAfterFinished can change'
              laws:
                description: What a reduction that is proven to break its laws does to the job. In YAML, write `"off"` in
                  quotes.
                type: string
                enum:
                - fail
                - 'off'
                - warn
                default: fail
                x-kubernetes-validations:
                - rule: self == oldSelf
                  message: 'cannot be changed: delete the job and apply it again, or give it a new name. Only suspend, map.parallelism,
                    reduce.parallelism, activeDeadlineSeconds, pendingTimeoutSeconds, ttlSecondsAfterFinished can change'
              vectorize:
                description: Run the functions that can be translated in columns, or with `off` call them for every record.
                  The answer is the same. It is read once, when the job first starts.
                x-kubernetes-preserve-unknown-fields: true
                enum:
                - 'off'
                - 'on'
                - true
                - false
                default: 'on'
              taskTimeoutSeconds:
                description: An attempt fails after this long without progress.
                type: integer
                minimum: 1
                maximum: 2147483647
                default: 600
                x-kubernetes-validations:
                - rule: self == oldSelf
                  message: 'cannot be changed: delete the job and apply it again, or give it a new name. Only suspend, map.parallelism,
                    reduce.parallelism, activeDeadlineSeconds, pendingTimeoutSeconds, ttlSecondsAfterFinished can change'
            required:
            - program
            x-kubernetes-validations:
            - rule: '!has(self.reduce) || !has(self.reduce.partitions) || self.reduce.partitions > 0 || has(self.program.streaming)'
              message: 'set reduce.partitions to 1 or more: 0, for no reducer, is for program.streaming'
            - rule: '!has(self.buckets) || self.buckets.all(one, self.buckets.exists_one(other, other.name == one.name))'
              message: name each of buckets once
            - rule: '!has(self.reuse) || self.reuse.matches(''^s3://[^/]+'')'
              message: 'write reuse as s3://bucket/folder/: what a pod writes to its own disk is lost with the pod'
            - rule: has(self.program) == has(oldSelf.program)
              fieldPath: .program
              message: 'cannot be changed: delete the job and apply it again, or give it a new name. Only suspend, map.parallelism,
                reduce.parallelism, activeDeadlineSeconds, pendingTimeoutSeconds, ttlSecondsAfterFinished can change'
            - rule: has(self.params) == has(oldSelf.params)
              fieldPath: .params
              message: 'cannot be changed: delete the job and apply it again, or give it a new name. Only suspend, map.parallelism,
                reduce.parallelism, activeDeadlineSeconds, pendingTimeoutSeconds, ttlSecondsAfterFinished can change'
            - rule: has(self.input) == has(oldSelf.input)
              fieldPath: .input
              message: 'cannot be changed: delete the job and apply it again, or give it a new name. Only suspend, map.parallelism,
                reduce.parallelism, activeDeadlineSeconds, pendingTimeoutSeconds, ttlSecondsAfterFinished can change'
            - rule: has(self.output) == has(oldSelf.output)
              fieldPath: .output
              message: 'cannot be changed: delete the job and apply it again, or give it a new name. Only suspend, map.parallelism,
                reduce.parallelism, activeDeadlineSeconds, pendingTimeoutSeconds, ttlSecondsAfterFinished can change'
            - rule: has(self.storage) == has(oldSelf.storage)
              fieldPath: .storage
              message: 'cannot be changed: delete the job and apply it again, or give it a new name. Only suspend, map.parallelism,
                reduce.parallelism, activeDeadlineSeconds, pendingTimeoutSeconds, ttlSecondsAfterFinished can change'
            - rule: has(self.buckets) == has(oldSelf.buckets)
              fieldPath: .buckets
              message: 'cannot be changed: delete the job and apply it again, or give it a new name. Only suspend, map.parallelism,
                reduce.parallelism, activeDeadlineSeconds, pendingTimeoutSeconds, ttlSecondsAfterFinished can change'
            - rule: has(self.coordinator) == has(oldSelf.coordinator)
              fieldPath: .coordinator
              message: 'cannot be changed: delete the job and apply it again, or give it a new name. Only suspend, map.parallelism,
                reduce.parallelism, activeDeadlineSeconds, pendingTimeoutSeconds, ttlSecondsAfterFinished can change'
            - rule: has(self.template) == has(oldSelf.template)
              fieldPath: .template
              message: 'cannot be changed: delete the job and apply it again, or give it a new name. Only suspend, map.parallelism,
                reduce.parallelism, activeDeadlineSeconds, pendingTimeoutSeconds, ttlSecondsAfterFinished can change'
            - rule: has(self.image) == has(oldSelf.image)
              fieldPath: .image
              message: 'cannot be changed: delete the job and apply it again, or give it a new name. Only suspend, map.parallelism,
                reduce.parallelism, activeDeadlineSeconds, pendingTimeoutSeconds, ttlSecondsAfterFinished can change'
            - rule: has(self.files) == has(oldSelf.files)
              fieldPath: .files
              message: 'cannot be changed: delete the job and apply it again, or give it a new name. Only suspend, map.parallelism,
                reduce.parallelism, activeDeadlineSeconds, pendingTimeoutSeconds, ttlSecondsAfterFinished can change'
            - rule: has(self.serviceAccountName) == has(oldSelf.serviceAccountName)
              fieldPath: .serviceAccountName
              message: 'cannot be changed: delete the job and apply it again, or give it a new name. Only suspend, map.parallelism,
                reduce.parallelism, activeDeadlineSeconds, pendingTimeoutSeconds, ttlSecondsAfterFinished can change'
            - rule: has(self.locality) == has(oldSelf.locality)
              fieldPath: .locality
              message: 'cannot be changed: delete the job and apply it again, or give it a new name. Only suspend, map.parallelism,
                reduce.parallelism, activeDeadlineSeconds, pendingTimeoutSeconds, ttlSecondsAfterFinished can change'
            - rule: has(self.reuse) == has(oldSelf.reuse)
              fieldPath: .reuse
              message: 'cannot be changed: delete the job and apply it again, or give it a new name. Only suspend, map.parallelism,
                reduce.parallelism, activeDeadlineSeconds, pendingTimeoutSeconds, ttlSecondsAfterFinished can change'
            - rule: has(self.packageIndex) == has(oldSelf.packageIndex)
              fieldPath: .packageIndex
              message: 'cannot be changed: delete the job and apply it again, or give it a new name. Only suspend, map.parallelism,
                reduce.parallelism, activeDeadlineSeconds, pendingTimeoutSeconds, ttlSecondsAfterFinished can change'
            - rule: has(self.maxAttempts) == has(oldSelf.maxAttempts)
              fieldPath: .maxAttempts
              message: 'cannot be changed: delete the job and apply it again, or give it a new name. Only suspend, map.parallelism,
                reduce.parallelism, activeDeadlineSeconds, pendingTimeoutSeconds, ttlSecondsAfterFinished can change'
            - rule: has(self.speculation) == has(oldSelf.speculation)
              fieldPath: .speculation
              message: 'cannot be changed: delete the job and apply it again, or give it a new name. Only suspend, map.parallelism,
                reduce.parallelism, activeDeadlineSeconds, pendingTimeoutSeconds, ttlSecondsAfterFinished can change'
            - rule: has(self.laws) == has(oldSelf.laws)
              fieldPath: .laws
              message: 'cannot be changed: delete the job and apply it again, or give it a new name. Only suspend, map.parallelism,
                reduce.parallelism, activeDeadlineSeconds, pendingTimeoutSeconds, ttlSecondsAfterFinished can change'
            - rule: has(self.taskTimeoutSeconds) == has(oldSelf.taskTimeoutSeconds)
              fieldPath: .taskTimeoutSeconds
              message: 'cannot be changed: delete the job and apply it again, or give it a new name. Only suspend, map.parallelism,
                reduce.parallelism, activeDeadlineSeconds, pendingTimeoutSeconds, ttlSecondsAfterFinished can change'
          status:
            description: How the job is going.
            type: object
            properties:
              phase:
                description: Where the job is. Succeeded and Failed are final.
                type: string
                enum:
                - Failed
                - Mapping
                - Pending
                - Reducing
                - Succeeded
                - Suspended
              message:
                description: One line on what the job is doing, why it waits or why it failed.
                type: string
              conditions:
                description: Complete, Failed, Suspended, and Finished, which is true on either outcome.
                type: array
                items:
                  type: object
                  properties:
                    type:
                      description: What the condition is about.
                      type: string
                    status:
                      description: Whether it holds. Complete is Unknown for a job that was ended with no way to tell whether
                        it had committed.
                      type: string
                      enum:
                      - 'False'
                      - 'True'
                      - Unknown
                    reason:
                      description: Why, in one word.
                      type: string
                    message:
                      description: Why, in a sentence.
                      type: string
                    lastTransitionTime:
                      description: When its status last changed.
                      type: string
                      format: date-time
                  required:
                  - type
                  - status
                  - reason
                  - message
                  - lastTransitionTime
              observedGeneration:
                description: The generation of the spec that this status reflects.
                type: integer
              startTime:
                description: When the job started or was last resumed.
                type: string
                format: date-time
              completionTime:
                description: When it succeeded or failed.
                type: string
                format: date-time
              duration:
                description: The time between the two, for `kubectl get`.
                type: string
              round:
                description: The current round of map and reduce.
                type: integer
              step:
                description: What is running, or ran last, in the program's own names, such as `tokenise (job.py:12)`.
                type: string
              map:
                description: The round's map tasks.
                type: object
                properties:
                  total:
                    description: Tasks in the current round.
                    type: integer
                  done:
                    description: Those that have finished.
                    type: integer
                  running:
                    description: Those that are running.
                    type: integer
                  failed:
                    description: Failed attempts.
                    type: integer
                  totalBytes:
                    description: What the round's tasks have to read.
                    type: integer
                  doneBytes:
                    description: What the finished ones have read.
                    type: integer
                  pods:
                    description: Running pods.
                    type: integer
                  progress:
                    description: '`done/total`, for `kubectl get`.'
                    type: string
                  step:
                    description: What these tasks run, in the program's own names.
                    type: string
              reduce:
                description: The round's reduce tasks.
                type: object
                properties:
                  total:
                    description: Tasks in the current round.
                    type: integer
                  done:
                    description: Those that have finished.
                    type: integer
                  running:
                    description: Those that are running.
                    type: integer
                  failed:
                    description: Failed attempts.
                    type: integer
                  totalBytes:
                    description: What the round's tasks have to read.
                    type: integer
                  doneBytes:
                    description: What the finished ones have read.
                    type: integer
                  pods:
                    description: Running pods.
                    type: integer
                  progress:
                    description: '`done/total`, for `kubectl get`.'
                    type: string
                  step:
                    description: What these tasks run, in the program's own names.
                    type: string
              counters:
                description: The counters of winning attempts, as many as fit in 6 KB and are finite.
                type: object
                additionalProperties:
                  type: number
              result:
                description: What `main` returned, if that fits in 6 KB of JSON. NaN and the infinities are shown as text.
                x-kubernetes-preserve-unknown-fields: true
              omitted:
                description: The fields that could not be shown whole and exact. `final.json` in the job's scratch folder
                  has them.
                type: array
                items:
                  type: string
              finalDigest:
                description: The SHA-256 of `final.json`, by which a reader can verify it without the job's key.
                type: string
              warnings:
                description: Broken algebraic laws and skipped records.
                type: array
                items:
                  type: string
              failures:
                description: The last few failed attempts.
                type: array
                items:
                  type: object
                  properties:
                    reason:
                      description: The kind of failure, such as Exception or OutOfMemory.
                      type: string
                    message:
                      description: What went wrong, with the file and position where there is one.
                      type: string
                    task:
                      description: The task that failed, and the steps that it runs.
                      type: string
                    attempt:
                      description: Which of its attempts this was.
                      type: integer
                    worker:
                      description: The pod that it ran in.
                      type: string
                    traceback:
                      description: The program's own frames, or the end of a crashed coordinator's log.
                      type: string
                    split:
                      description: The argument of `kubereduce run --split` that repeats this task's input alone.
                      type: string
                  required:
                  - reason
                  - message
              error:
                description: Why the job failed, or is being ended.
                type: object
                properties:
                  reason:
                    description: The kind of failure, such as Exception or OutOfMemory.
                    type: string
                  message:
                    description: What went wrong, with the file and position where there is one.
                    type: string
                  task:
                    description: The task that failed, and the steps that it runs.
                    type: string
                  attempt:
                    description: Which of its attempts this was.
                    type: integer
                  worker:
                    description: The pod that it ran in.
                    type: string
                  traceback:
                    description: The program's own frames, or the end of a crashed coordinator's log.
                    type: string
                  split:
                    description: The argument of `kubereduce run --split` that repeats this task's input alone.
                    type: string
                required:
                - reason
                - message
              waiting:
                description: Set while the job cannot progress for want of a pod.
                type: object
                properties:
                  reason:
                    description: What stops the job, such as Unschedulable, ImagePullBackOff or QuotaExceeded.
                    type: string
                  message:
                    description: What Kubernetes said.
                    type: string
                  since:
                    description: When pendingTimeoutSeconds began to run. It is unset for a wait that has no limit.
                    type: string
                    format: date-time
                required:
                - reason
                - message
              locality:
                description: How much input was read near where it is stored.
                type: object
                properties:
                  ruledBytes:
                    description: Input read so far that a locality rule covers.
                    type: integer
                  localBytes:
                    description: The part of it that was read on a node that its rule selects.
                    type: integer
                  percent:
                    description: That part as a percentage, rounded down.
                    type: integer
                required:
                - ruledBytes
                - localBytes
                - percent
              usage:
                description: What the job has used so far. No figure ever falls.
                type: object
                properties:
                  cpuSeconds:
                    description: CPU time of the workers up to their last finished task, and at the end of the last coordinator.
                    type: number
                  requests:
                    description: Requests to S3, repeated ones included.
                    type: integer
                  throttled:
                    description: Those that the store answered by asking for fewer.
                    type: integer
                  bytesRead:
                    description: Read from S3.
                    type: integer
                  bytesWritten:
                    description: Written to S3.
                    type: integer
              resolved:
                description: Defaults as they stood when the job started, so that an upgrade does not change a running job.
                type: object
                properties:
                  image:
                    description: The image of all the job's pods.
                    type: string
                  storage:
                    description: spec.storage with the chart's defaults and the scratch path filled in, and without caBundle.
                    type: object
                    properties:
                      endpoint:
                        description: The URL of an S3-compatible store, such as `http://minio.minio:9000`. By default, AWS.
                        type: string
                        minLength: 1
                        maxLength: 2048
                      secretName:
                        description: A Secret with AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY. By default, the AWS credential
                          chain applies.
                        type: string
                        minLength: 1
                        maxLength: 253
                      region:
                        description: The store's region.
                        type: string
                        minLength: 1
                        maxLength: 253
                      caBundle:
                        description: PEM certificates that the endpoint's own is checked against.
                        type: string
                        maxLength: 262144
                      scratchPath:
                        description: The folder for journals and shuffle data. By default, `_kubereduce` in the output's bucket,
                          else the input's.
                        type: string
                        minLength: 1
                        maxLength: 2048
                    x-kubernetes-validations:
                    - rule: '!has(self.endpoint) || self.endpoint.matches(''^https?://[^/@]+(/[^@]*)?$'')'
                      message: write endpoint as http://host:port or https://host, and put credentials in the Secret of secretName
                    - rule: '!has(self.scratchPath) || self.scratchPath.matches(''^s3://[^/]+'')'
                      message: 'write scratchPath as s3://bucket/folder: every pod must reach it'
                  protocol:
                    description: 2 if the job's pods must speak TLS to the operator. A job that was started by 0.1.0 has 1,
                      and need not.
                    type: integer
                required:
                - image
                - storage
              pods:
                description: The operator's account of the job's pods.
                type: object
                properties:
                  coordinator:
                    description: The name of the current coordinator pod.
                    type: string
                  incarnation:
                    description: How many coordinators have been created.
                    type: integer
                  workers:
                    description: The number in the name of the newest map or reduce pod.
                    type: integer
                  crashes:
                    description: Coordinator crashes since a task last finished.
                    type: integer
                  tasksDone:
                    description: Finished tasks, over all rounds.
                    type: integer
                  memory:
                    description: The bytes that map or reduce pods get, once an out-of-memory kill has raised that.
                    type: object
                    additionalProperties:
                      type: integer
    selectableFields:
    - jsonPath: .status.phase
