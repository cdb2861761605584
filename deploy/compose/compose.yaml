# Kafka, MinIO, Postgres and two jobs, for trying ingest on one machine. The passwords are for that only.
name: ingest

x-job: &job
  build:
    context: ../..
    dockerfile: deploy/Dockerfile
  image: ingest
  volumes: ["./jobs:/etc/ingest:ro"]
  environment:
    AWS_ENDPOINT_URL: http://minio:9000
    AWS_REGION: us-east-1
    AWS_ACCESS_KEY_ID: ingest
    AWS_SECRET_ACCESS_KEY: ingest-local
    AWS_EC2_METADATA_DISABLED: "true"
    KAFKA_BROKERS: kafka:9092
    DATABASE_URL: postgres://ingest:ingest-local@postgres:5432/ingest
  depends_on:
    topic: {condition: service_completed_successfully}
    minio: {condition: service_healthy}
    postgres: {condition: service_healthy}
  stop_grace_period: 1m

services:
  kafka:
    image: apache/kafka:4.1.0
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-topics.sh, --bootstrap-server, "kafka:9092", --list]
      interval: 5s
      timeout: 20s
      retries: 20
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: PLAINTEXT://:9092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://kafka:9092
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1

  topic:
    image: apache/kafka:4.1.0
    command: [/opt/kafka/bin/kafka-topics.sh, --bootstrap-server, "kafka:9092", --create, --if-not-exists, --topic, orders, --partitions, "4"]
    depends_on:
      kafka: {condition: service_healthy}

  minio:
    image: minio/minio:RELEASE.2025-09-07T16-13-09Z
    # A folder in the data directory is a bucket.
    entrypoint: [sh, -c, mkdir -p /data/lake && exec minio server /data]
    environment:
      MINIO_ROOT_USER: ingest
      MINIO_ROOT_PASSWORD: ingest-local
    ports: ["127.0.0.1:9000:9000"]
    healthcheck:
      test: [CMD, mc, ready, local]
      interval: 2s
      retries: 30

  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: ingest
      POSTGRES_PASSWORD: ingest-local
    ports: ["127.0.0.1:5432:5432"]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, ingest]
      interval: 2s
      retries: 30

  sales:
    <<: *job
    command: [run, /etc/ingest/sales.yaml, --listen, "0.0.0.0:9464"]
    ports: ["127.0.0.1:9464:9464"]

  live-sales:
    <<: *job
    command: [run, /etc/ingest/live-sales.yaml, --listen, "0.0.0.0:9464"]
    ports: ["127.0.0.1:9465:9464"]
