#!/usr/bin/env bash
# Installs the named servers and engines into .tools/. It skips what is already there.
# Needs go, npm, python3, java, mvn, micromamba and apt-get on the PATH.
set -euo pipefail

here=$(cd "$(dirname "$0")" && pwd)
tools=$(cd "$here/../.." && pwd)/.tools

conda() {
  local folder=$1
  shift
  rm -rf "${tools:?}/$folder"
  micromamba create --quiet --yes --prefix "$tools/$folder" --override-channels --channel conda-forge "$@"
}

install_lint() { conda lint golangci-lint=2.12.2; }
install_minio() { conda minio minio-server; }
install_postgres() { conda postgres postgresql; }
install_mysql() { conda mysql mysql-server; }
install_java() { conda java openjdk=21; }
install_deploy() { conda deploy docker-compose kubernetes-client kubernetes-server etcd; }

install_airflow() {
  python3 -m venv "$tools/airflow"
  # pip's own resolver gets lost among Airflow's requirements.
  "$tools/airflow/bin/pip" install --quiet --disable-pip-version-check uv
  "$tools/airflow/bin/uv" pip install --quiet --python "$tools/airflow/bin/python" apache-airflow==3.3.2
}

# The one program that goes into the system, if it is not there yet. That takes root.
install_chromium() {
  command -v chromium >/dev/null && return
  apt-get -qq update
  DEBIAN_FRONTEND=noninteractive apt-get -qq install --no-install-recommends chromium fonts-dejavu-core >/dev/null
}

# debian unpacks a package, with those of its libraries that match a pattern. It is not installed, so no service starts.
debian() {
  rm -rf "${tools:?}/$1"
  mkdir "$tools/$1"
  (
    cd "$tools/$1"
    apt-cache show "$1" >/dev/null 2>&1 || apt-get -qq update
    apt-get -qq download "$1" $(apt-cache depends "$1" | grep -oE "${2:-^$}")
    for package in *.deb; do dpkg --extract "$package" .; done
  )
}

# conda-forge has neither PgBouncer nor promtool.
install_pgbouncer() { debian pgbouncer 'lib(c-?ares|event)[^ ]*'; }
install_prometheus() { debian prometheus; }

install_python() {
  python3 -m venv "$tools/python"
  "$tools/python/bin/pip" install --quiet --disable-pip-version-check --requirement "$here/requirements.txt"
}

install_kafka() {
  mvn --quiet --batch-mode --file "$here/kafka.pom.xml" dependency:copy-dependencies -DoutputDirectory="$tools/kafka"
}

# The connectors bring Kafka Connect with them.
install_debezium() {
  mvn --quiet --batch-mode --file "$here/debezium.pom.xml" dependency:copy-dependencies -DoutputDirectory="$tools/debezium"
}

install_gcs() { GOBIN=$tools/gcs go install github.com/fsouza/fake-gcs-server@v1.56.1; }
install_azurite() { npm install --silent --no-audit --no-fund --prefix "$tools/azurite" azurite@3.37.0; }

# The clouds' and catalogs' own clients, and moto as Glue's server.
install_clouds() {
  python3 -m venv "$tools/clouds"
  "$tools/clouds/bin/pip" install --quiet --disable-pip-version-check --requirement "$here/requirements-clouds.txt"
}

# The engines that the benchmarks race. The tests read with an older DuckDB, whose Delta extension is on PyPI.
install_peers() {
  python3 -m venv "$tools/peers"
  "$tools/peers/bin/pip" install --quiet --disable-pip-version-check --requirement "$here/requirements-peers.txt"
}

install_flink() {
  rm -rf "${tools:?}/flink"
  python3 -m pip install --quiet --disable-pip-version-check --no-deps --target "$tools/flink" apache-flink-libraries==2.3.0
}

install_spark() {
  install python
  "$tools/python/bin/pip" install --quiet --disable-pip-version-check --no-deps --requirement "$here/requirements-spark.txt"
  rm -rf "${tools:?}/spark"
  local jar
  for jar in io.delta:delta-spark_4.1_2.13:4.4.1 io.delta:delta-storage:4.4.1; do
    mvn --quiet --batch-mode dependency:copy -Dartifact="$jar" -DoutputDirectory="$tools/spark"
  done
}

# What ingest run --engine spark needs besides: connectors, and the Python packages of Spark Connect and the databases.
install_spark_engine() {
  install spark
  "$tools/python/bin/pip" install --quiet --disable-pip-version-check --requirement "$here/requirements-spark-engine.txt"
  copy_jars spark_engine org.apache.spark:spark-sql-kafka-0-10_2.13:4.1.2 org.apache.spark:spark-token-provider-kafka-0-10_2.13:4.1.1 \
    org.apache.kafka:kafka-clients:3.9.1 org.apache.commons:commons-pool2:2.12.1
}

install_spark_formats() {
  copy_jars spark_formats org.apache.spark:spark-avro_2.13:4.1.4 org.apache.spark:spark-protobuf_2.13:4.1.4
}

install_spark_s3() {
  copy_jars spark_s3 org.apache.hadoop:hadoop-aws:3.4.2 software.amazon.awssdk:bundle:2.29.52 \
    software.amazon.s3.analyticsaccelerator:analyticsaccelerator-s3:1.2.1
}

copy_jars() {
  local folder=$1 jar
  shift
  rm -rf "${tools:?}/$folder"
  for jar in "$@"; do
    mvn --quiet --batch-mode dependency:copy -Dartifact="$jar" -DoutputDirectory="$tools/$folder"
  done
}

# The stamp holds the recipe, so a changed version or requirement installs again.
install() {
  local stamp=$tools/$1.installed recipe
  recipe=$(declare -f "install_$1")
  recipe=$(cat - $(grep -o 'here/[A-Za-z.-]*' <<<"$recipe" | sed "s|^here|$here|") <<<"$recipe")
  if [[ ! -f $stamp || $(<"$stamp") != "$recipe" ]]; then
    echo "installing $1" >&2
    "install_$1"
    echo "$recipe" >"$stamp"
  fi
}

mkdir -p "$tools"
for name in "$@"; do
  install "$name"
done
