# Generated from runtime/kubereduce/spec by `python -m kubereduce.spec.generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: scheduledmapreducejobs.kubereduce.dev
spec:
  group: kubereduce.dev
  scope: Namespaced
  names:
    kind: ScheduledMapReduceJob
    plural: scheduledmapreducejobs
    singular: scheduledmapreducejob
    shortNames:
    - smrj
    categories:
    - kubereduce
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Schedule
      type: string
      jsonPath: .spec.schedule
    - name: Timezone
      type: string
      jsonPath: .spec.timeZone
    - name: Suspend
      type: boolean
      jsonPath: .spec.suspend
    - name: Active
      type: string
      jsonPath: .status.active
      priority: 1
    - name: Last Schedule
      type: date
      jsonPath: .status.lastScheduleTime
    - name: Next
      type: string
      jsonPath: .status.nextScheduleTime
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    - name: Message
      type: string
      jsonPath: .status.message
    schema:
      openAPIV3Schema:
        description: Creates a MapReduceJob on a cron schedule.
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
            description: What to run, and when.
            type: object
            properties:
              schedule:
                description: When to run, in cron's five fields, or as @hourly, @daily, @weekly, @monthly or @yearly.
                type: string
                maxLength: 256
              jobTemplate:
                description: The job to create each time. A change applies to later runs.
                type: object
                properties:
                  spec:
                    description: The job. In its paths, locality prefixes and params, `{scheduledTime}` stands for the time
                      of the run.
                    type: object
                    properties:
                      program:
                        description: What to run.
                        type: object
                        properties:
                          inline:
                            description: Python source that defines `mapper` (with `reducer` and `combiner` if wanted) or
                              `main(job)`.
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
                                description: A command that reads those lines sorted by key. Without it, or with `NONE`, the
                                  job only maps.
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
                              message: 'lower partitionFields or raise keyFields: the partition is chosen by a part of the
                                key'
                          filename:
                            description: What the names of steps and tracebacks call the source, which is otherwise `program.py`.
                            type: string
                            maxLength: 255
                            pattern: ^[^/]+$
                        x-kubernetes-validations:
                        - rule: '[has(self.inline), has(self.configMap), has(self.module), has(self.builtin), has(self.streaming)].exists_one(given,
                            given)'
                          message: set exactly one of inline, configMap, module, builtin and streaming
                      params:
                        description: Keyword arguments for the program's `main`.
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      input:
                        description: What `job.read()` reads.
                        type: object
                        properties:
                          paths:
                            description: Objects, folders or globs, as `s3://bucket/key`. An absolute path must be mounted
                              in every pod.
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
                          message: write each of paths as s3://bucket/key, or as an absolute path on a volume that every pod
                            mounts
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
                            description: '`jsonl` (the default), `text`, `csv`, `parquet` or `files`. The first three take
                              a compression: `jsonl.gz`.'
                            type: string
                            minLength: 1
                            maxLength: 253
                          overwrite:
                            description: Replace an earlier job's output, once this one has committed. Otherwise existing
                              output is refused.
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
                            description: Put `'` before CSV text that a spreadsheet would run as a formula. Turn it off for
                              other programs.
                            type: boolean
                            default: true
                        required:
                        - path
                        x-kubernetes-validations:
                        - rule: self.path.matches('^s3://[^/]+')
                          message: 'write path as s3://bucket/folder/: what a pod writes to its own disk is lost with the
                            pod'
                        - rule: '!has(self.format) || self.format.matches(''^(parquet|files|(jsonl|text|csv)([.](gz|bz2|xz|zst))?)$'')'
                          message: set format to jsonl, text, csv, parquet or files; the first three may end in .gz, .bz2,
                            .xz or .zst
                        - rule: '(has(self.overwrite) && self.overwrite ? 1 : 0) + (has(self.append) && self.append ? 1 :
                            0) + (has(self.replacePartitions) && self.replacePartitions ? 1 : 0) <= 1'
                          message: choose one of overwrite, append and replacePartitions
                      storage:
                        description: How to reach the store. Unset fields take the chart's defaults, unless endpoint names
                          another store.
                        type: object
                        properties:
                          endpoint:
                            description: The URL of an S3-compatible store, such as `http://minio.minio:9000`. By default,
                              AWS.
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
                            description: The folder for journals and shuffle data. By default, `_kubereduce` in the output's
                              bucket, else the input's.
                            type: string
                            minLength: 1
                            maxLength: 2048
                        x-kubernetes-validations:
                        - rule: '!has(self.endpoint) || self.endpoint.matches(''^https?://[^/@]+(/[^@]*)?$'')'
                          message: write endpoint as http://host:port or https://host, and put credentials in the Secret of
                            secretName
                        - rule: '!has(self.scratchPath) || self.scratchPath.matches(''^s3://[^/]+'')'
                          message: 'write scratchPath as s3://bucket/folder: every pod must reach it'
                      buckets:
                        description: The buckets that are in other stores, are public or charge their readers. spec.storage
                          is for all the others.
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
                              description: A Secret with its AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY. Only in the job's
                                own store may it have none.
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
                              description: Its name in its store, if that is not `name`, as when two stores have a bucket
                                of one name.
                              type: string
                              maxLength: 255
                              pattern: ^[A-Za-z0-9._-]+$
                          required:
                          - name
                          x-kubernetes-validations:
                          - rule: '!has(self.endpoint) || self.endpoint.matches(''^https?://[^/@]+(/[^@]*)?$'')'
                            message: write endpoint as http://host:port or https://host, and put credentials in the Secret
                              of secretName
                          - rule: '!has(self.anonymous) || !self.anonymous || !(has(self.secretName) || (has(self.requesterPays)
                              && self.requesterPays))'
                            message: an anonymous bucket takes neither secretName nor requesterPays
                        maxItems: 8
                      map:
                        description: The map pods.
                        type: object
                        properties:
                          parallelism:
                            description: The most pods at once. Fewer start when there are fewer tasks. It may change while
                              the job runs.
                            type: integer
                            minimum: 1
                            maximum: 1000
                            default: 4
                          resources:
                            description: A pod runs one process for each CPU, or for each GPU if it has any. By default it
                              has 1 CPU, and 1Gi a CPU.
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
                                description: What the container may not exceed. A memory request without a limit is the limit
                                  too.
                                type: object
                                additionalProperties:
                                  x-kubernetes-preserve-unknown-fields: true
                                  minimum: 0
                                  pattern: ^([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][0-9]{1,2})?$
                          memoryCeiling:
                            description: After an out-of-memory kill, pods are replaced by ones with twice the memory, up
                              to this much.
                            x-kubernetes-int-or-string: true
                            minimum: 1
                            maxLength: 32
                            pattern: ^[0-9]+(\.[0-9]+)?([KMGT]i?|k)?$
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
                                    description: 'Merged by name. A sidecar need not exit: the pod is deleted when its work
                                      is done.'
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
                                              description: What the container may not exceed. A memory request without a limit
                                                is the limit too.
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
                                        message: give this container an image, or name it main to add to kubereduce's own
                                          container
                                      - rule: self.name != 'main' || !(has(self.image) || has(self.resources))
                                        message: set the main container's image in spec.image, and its resources in spec.map,
                                          spec.reduce or spec.coordinator
                                      - rule: self.name != 'main' || !(has(self.command) || has(self.args) || has(self.workingDir)
                                          || has(self.ports) || has(self.restartPolicy) || has(self.startupProbe))
                                        message: 'remove command, args, workingDir, ports, restartPolicy and startupProbe
                                          from the main container: kubereduce starts and watches it'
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
                                              description: What the container may not exceed. A memory request without a limit
                                                is the limit too.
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
                                        message: give this container an image, or name it main to add to kubereduce's own
                                          container
                                      - rule: self.name != 'main' || !(has(self.image) || has(self.resources))
                                        message: set the main container's image in spec.image, and its resources in spec.map,
                                          spec.reduce or spec.coordinator
                                      - rule: self.name != 'main' || !(has(self.command) || has(self.args) || has(self.workingDir)
                                          || has(self.ports) || has(self.restartPolicy) || has(self.startupProbe))
                                        message: 'remove command, args, workingDir, ports, restartPolicy and startupProbe
                                          from the main container: kubereduce starts and watches it'
                                    maxItems: 16
                                  volumes:
                                    description: Merged by name. One named `work` replaces the emptyDir at /tmp that holds
                                      spills.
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
                                    description: As in a Pod. An unreachable or unready node is tolerated for 30 seconds unless
                                      you say otherwise.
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
                      reduce:
                        description: The reduce pods.
                        type: object
                        properties:
                          parallelism:
                            description: The most pods at once. Fewer start when there are fewer tasks. It may change while
                              the job runs.
                            type: integer
                            minimum: 1
                            maximum: 1000
                            default: 4
                          resources:
                            description: A pod runs one process for each CPU, or for each GPU if it has any. By default it
                              has 1 CPU, and 1Gi a CPU.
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
                                description: What the container may not exceed. A memory request without a limit is the limit
                                  too.
                                type: object
                                additionalProperties:
                                  x-kubernetes-preserve-unknown-fields: true
                                  minimum: 0
                                  pattern: ^([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][0-9]{1,2})?$
                          memoryCeiling:
                            description: After an out-of-memory kill, pods are replaced by ones with twice the memory, up
                              to this much.
                            x-kubernetes-int-or-string: true
                            minimum: 1
                            maxLength: 32
                            pattern: ^[0-9]+(\.[0-9]+)?([KMGT]i?|k)?$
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
                                    description: 'Merged by name. A sidecar need not exit: the pod is deleted when its work
                                      is done.'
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
                                              description: What the container may not exceed. A memory request without a limit
                                                is the limit too.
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
                                        message: give this container an image, or name it main to add to kubereduce's own
                                          container
                                      - rule: self.name != 'main' || !(has(self.image) || has(self.resources))
                                        message: set the main container's image in spec.image, and its resources in spec.map,
                                          spec.reduce or spec.coordinator
                                      - rule: self.name != 'main' || !(has(self.command) || has(self.args) || has(self.workingDir)
                                          || has(self.ports) || has(self.restartPolicy) || has(self.startupProbe))
                                        message: 'remove command, args, workingDir, ports, restartPolicy and startupProbe
                                          from the main container: kubereduce starts and watches it'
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
                                              description: What the container may not exceed. A memory request without a limit
                                                is the limit too.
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
                                        message: give this container an image, or name it main to add to kubereduce's own
                                          container
                                      - rule: self.name != 'main' || !(has(self.image) || has(self.resources))
                                        message: set the main container's image in spec.image, and its resources in spec.map,
                                          spec.reduce or spec.coordinator
                                      - rule: self.name != 'main' || !(has(self.command) || has(self.args) || has(self.workingDir)
                                          || has(self.ports) || has(self.restartPolicy) || has(self.startupProbe))
                                        message: 'remove command, args, workingDir, ports, restartPolicy and startupProbe
                                          from the main container: kubereduce starts and watches it'
                                    maxItems: 16
                                  volumes:
                                    description: Merged by name. One named `work` replaces the emptyDir at /tmp that holds
                                      spills.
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
                                    description: As in a Pod. An unreachable or unready node is tolerated for 30 seconds unless
                                      you say otherwise.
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
                          partitions:
                            description: The number of reduce tasks in a round, and so of output files. By default it follows
                              from the data's size. A streaming job has 1 by default, and with 0 it only maps.
                            type: integer
                            minimum: 0
                            maximum: 100000
                      coordinator:
                        description: The pod that runs `main` and hands out tasks.
                        type: object
                        properties:
                          resources:
                            description: By default it requests 100m CPU and 256Mi, with a limit of 1Gi. What `main` collects
                              must fit.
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
                                description: What the container may not exceed. A memory request without a limit is the limit
                                  too.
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
                                    description: 'Merged by name. A sidecar need not exit: the pod is deleted when its work
                                      is done.'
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
                                              description: What the container may not exceed. A memory request without a limit
                                                is the limit too.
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
                                        message: give this container an image, or name it main to add to kubereduce's own
                                          container
                                      - rule: self.name != 'main' || !(has(self.image) || has(self.resources))
                                        message: set the main container's image in spec.image, and its resources in spec.map,
                                          spec.reduce or spec.coordinator
                                      - rule: self.name != 'main' || !(has(self.command) || has(self.args) || has(self.workingDir)
                                          || has(self.ports) || has(self.restartPolicy) || has(self.startupProbe))
                                        message: 'remove command, args, workingDir, ports, restartPolicy and startupProbe
                                          from the main container: kubereduce starts and watches it'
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
                                              description: What the container may not exceed. A memory request without a limit
                                                is the limit too.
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
                                        message: give this container an image, or name it main to add to kubereduce's own
                                          container
                                      - rule: self.name != 'main' || !(has(self.image) || has(self.resources))
                                        message: set the main container's image in spec.image, and its resources in spec.map,
                                          spec.reduce or spec.coordinator
                                      - rule: self.name != 'main' || !(has(self.command) || has(self.args) || has(self.workingDir)
                                          || has(self.ports) || has(self.restartPolicy) || has(self.startupProbe))
                                        message: 'remove command, args, workingDir, ports, restartPolicy and startupProbe
                                          from the main container: kubereduce starts and watches it'
                                    maxItems: 16
                                  volumes:
                                    description: Merged by name. One named `work` replaces the emptyDir at /tmp that holds
                                      spills.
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
                                    description: As in a Pod. An unreachable or unready node is tolerated for 30 seconds unless
                                      you say otherwise.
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
                                description: 'Merged by name. A sidecar need not exit: the pod is deleted when its work is
                                  done.'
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
                                          description: What the container may not exceed. A memory request without a limit
                                            is the limit too.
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
                                    message: set the main container's image in spec.image, and its resources in spec.map,
                                      spec.reduce or spec.coordinator
                                  - rule: self.name != 'main' || !(has(self.command) || has(self.args) || has(self.workingDir)
                                      || has(self.ports) || has(self.restartPolicy) || has(self.startupProbe))
                                    message: 'remove command, args, workingDir, ports, restartPolicy and startupProbe from
                                      the main container: kubereduce starts and watches it'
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
                                          description: What the container may not exceed. A memory request without a limit
                                            is the limit too.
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
                                    message: set the main container's image in spec.image, and its resources in spec.map,
                                      spec.reduce or spec.coordinator
                                  - rule: self.name != 'main' || !(has(self.command) || has(self.args) || has(self.workingDir)
                                      || has(self.ports) || has(self.restartPolicy) || has(self.startupProbe))
                                    message: 'remove command, args, workingDir, ports, restartPolicy and startupProbe from
                                      the main container: kubereduce starts and watches it'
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
                                description: As in a Pod. An unreachable or unready node is tolerated for 30 seconds unless
                                  you say otherwise.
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
                      image:
                        description: An image built on kubereduce's own, which is the default.
                        type: string
                        minLength: 1
                        maxLength: 2048
                      files:
                        description: A ConfigMap of helper files, placed in the working folder and on `sys.path`.
                        type: string
                        minLength: 1
                        maxLength: 253
                      serviceAccountName:
                        description: The pods' ServiceAccount, for cloud identity. Its API token is not mounted.
                        type: string
                        minLength: 1
                        maxLength: 253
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
                            description: Under Required a split is read only on its rule's nodes. Under Preferred an idle
                              pod elsewhere may too.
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
                        description: The job fails after this long without a pod that it needs. A full quota or a scheduling
                          gate does not count.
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
                        description: A folder that keeps task results across jobs, so that only the work that has changed
                          is done.
                        type: string
                        minLength: 1
                        maxLength: 2048
                      packageIndex:
                        description: The URL of the package index for the dependencies that the program declares.
                        type: string
                        minLength: 1
                        maxLength: 2048
                      maxAttempts:
                        description: How often a task, or a coordinator that makes no progress, may fail. Evictions do not
                          count.
                        type: integer
                        minimum: 1
                        maximum: 100
                        default: 4
                      speculation:
                        description: Run a second copy of a straggling task and keep the first result. Turn it off if tasks
                          have side effects.
                        type: boolean
                        default: true
                      laws:
                        description: What a reduction that is proven to break its laws does to the job. In YAML, write `"off"`
                          in quotes.
                        type: string
                        enum:
                        - fail
                        - 'off'
                        - warn
                        default: fail
                      vectorize:
                        description: Run the functions that can be translated in columns, or with `off` call them for every
                          record. The answer is the same. It is read once, when the job first starts.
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
                    required:
                    - program
                    x-kubernetes-validations:
                    - rule: '!has(self.reduce) || !has(self.reduce.partitions) || self.reduce.partitions > 0 || has(self.program.streaming)'
                      message: 'set reduce.partitions to 1 or more: 0, for no reducer, is for program.streaming'
                    - rule: '!has(self.buckets) || self.buckets.all(one, self.buckets.exists_one(other, other.name == one.name))'
                      message: name each of buckets once
                    - rule: '!has(self.reuse) || self.reuse.matches(''^s3://[^/]+'')'
                      message: 'write reuse as s3://bucket/folder/: what a pod writes to its own disk is lost with the pod'
                  metadata:
                    description: Labels and annotations for the jobs.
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
                required:
                - spec
              timeZone:
                description: The time zone of the schedule and of `{scheduledTime}`, such as `Europe/Paris`.
                type: string
                minLength: 1
                maxLength: 253
                default: UTC
              concurrencyPolicy:
                description: 'If an earlier run has not finished: run beside it, wait for it, or delete it.'
                type: string
                enum:
                - Allow
                - Forbid
                - Replace
                default: Allow
              startingDeadlineSeconds:
                description: Skip a run that cannot start within this long of its time. Of several missed runs, only the last
                  starts.
                type: integer
                minimum: 0
                maximum: 2147483647
              suspend:
                description: Start no more runs. Those that have started go on.
                type: boolean
                default: false
              successfulJobsHistoryLimit:
                description: How many succeeded jobs to keep.
                type: integer
                minimum: 0
                maximum: 2147483647
                default: 3
              failedJobsHistoryLimit:
                description: How many failed jobs to keep.
                type: integer
                minimum: 0
                maximum: 2147483647
                default: 1
            required:
            - schedule
            - jobTemplate
            x-kubernetes-validations:
            - rule: self.schedule.matches('^(@hourly|@daily|@midnight|@weekly|@monthly|@yearly|@annually|([*?]|([0-5]?[0-9])(-([0-5]?[0-9]))?)(/[1-9][0-9]?)?(,([*?]|([0-5]?[0-9])(-([0-5]?[0-9]))?)(/[1-9][0-9]?)?)*
                +([*?]|([01]?[0-9]|2[0-3])(-([01]?[0-9]|2[0-3]))?)(/[1-9][0-9]?)?(,([*?]|([01]?[0-9]|2[0-3])(-([01]?[0-9]|2[0-3]))?)(/[1-9][0-9]?)?)*
                +([*?]|(0?[1-9]|[12][0-9]|3[01])(-(0?[1-9]|[12][0-9]|3[01]))?)(/[1-9][0-9]?)?(,([*?]|(0?[1-9]|[12][0-9]|3[01])(-(0?[1-9]|[12][0-9]|3[01]))?)(/[1-9][0-9]?)?)*
                +([*?]|(0?[1-9]|1[0-2]|(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec))(-(0?[1-9]|1[0-2]|(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)))?)(/[1-9][0-9]?)?(,([*?]|(0?[1-9]|1[0-2]|(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec))(-(0?[1-9]|1[0-2]|(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)))?)(/[1-9][0-9]?)?)*
                +([*?]|([0-7]|(?i:sun|mon|tue|wed|thu|fri|sat))(-([0-7]|(?i:sun|mon|tue|wed|thu|fri|sat)))?)(/[1-9][0-9]?)?(,([*?]|([0-7]|(?i:sun|mon|tue|wed|thu|fri|sat))(-([0-7]|(?i:sun|mon|tue|wed|thu|fri|sat)))?)(/[1-9][0-9]?)?)*)$')
              message: write schedule as five cron fields, such as '30 2 * * *', or as @hourly, @daily, @weekly, @monthly
                or @yearly; a time zone goes in timeZone
          status:
            description: Its runs.
            type: object
            properties:
              active:
                description: The names of the jobs that have not finished.
                type: array
                items:
                  type: string
              lastScheduleTime:
                description: The scheduled time of the last run that was started.
                type: string
                format: date-time
              lastSuccessfulTime:
                description: When a run last succeeded.
                type: string
                format: date-time
              nextScheduleTime:
                description: When the next run is due.
                type: string
                format: date-time
              message:
                description: Why a run that is due has not started.
                type: string
              observedGeneration:
                description: The generation of the spec that this status reflects.
                type: integer
