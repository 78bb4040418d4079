# A Kubernetes pod (1.29 or later) in which a sidecar serves a catalog to the application at /data/lake.
apiVersion: v1
kind: Pod
metadata:
  name: paimonfs-example
spec:
  terminationGracePeriodSeconds: 300 # time to commit what is staged
  shareProcessNamespace: true # so that Ctrl-C or a kill frees a process that waits for the mount
  initContainers:
    - name: paimonfs
      image: paimonfs:latest # your own: any small image, plus CA certificates and the static binary
      restartPolicy: Always # a sidecar: it starts before the application and stops after it
      command: [paimonfs, mount, --allow-other, --log-format=json, "--metrics=:9464"]
      args: [--state-dir=/var/lib/paimonfs/state, --cache-dir=/var/lib/paimonfs/cache, "s3://bucket/warehouse", /data/lake]
      ports:
        - {name: metrics, containerPort: 9464}
      envFrom:
        - secretRef:
            name: aws-credentials
      securityContext:
        privileged: true # Bidirectional propagation requires it
      startupProbe:
        exec:
          command: [paimonfs, status, /data/lake]
        periodSeconds: 1
        failureThreshold: 60
      resources:
        limits:
          memory: 1Gi # twice --memory
      volumeMounts:
        - {name: data, mountPath: /data, mountPropagation: Bidirectional}
        - {name: work, mountPath: /var/lib/paimonfs}
  containers:
    - name: application
      image: debian:stable-slim
      command: [sh, -c, ls /data/lake && sleep infinity]
      volumeMounts:
        - {name: data, mountPath: /data, mountPropagation: HostToContainer}
  volumes:
    - {name: data, emptyDir: {}}
    # With --writable, make this a persistent volume: it holds files that are accepted but not yet committed.
    - {name: work, emptyDir: {}}
