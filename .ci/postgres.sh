# Source this file. It starts a throwaway PostgreSQL cluster on loopback, exports HORNBEAM_TEST_POSTGRES for the
# tests of the SQL export, and defines stop_postgres. If PostgreSQL is absent it is installed, which needs root.

if ! ls /usr/lib/postgresql/*/bin/initdb >/dev/null 2>&1; then
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -y -qq postgresql >/dev/null
fi

postgres_bin=$(ls -d /usr/lib/postgresql/*/bin | sort -V | tail -n 1)
postgres_dir=$(mktemp -d /tmp/hornbeam-postgres.XXXXXX)
postgres_port=$(python3 -c 'import socket; s = socket.socket(); s.bind(("127.0.0.1", 0)); print(s.getsockname()[1])')

# The server refuses to run as root.
as_postgres() {
    if [ "$(id -u)" = 0 ]; then
        (cd "$postgres_dir" && runuser -u postgres -- "$@")
    else
        "$@"
    fi
}

stop_postgres() {
    as_postgres "$postgres_bin/pg_ctl" -D "$postgres_dir/data" -m immediate -s stop || true
    rm -rf "$postgres_dir"
    unset HORNBEAM_TEST_POSTGRES
}

od -An -N16 -tx1 /dev/urandom | tr -d ' \n' >"$postgres_dir/password"
if [ "$(id -u)" = 0 ]; then chown -R postgres "$postgres_dir"; fi
as_postgres "$postgres_bin/initdb" -D "$postgres_dir/data" -U hornbeam -A scram-sha-256 \
    --pwfile "$postgres_dir/password" -E UTF8 --locale C.UTF-8 --no-sync >/dev/null
as_postgres "$postgres_bin/pg_ctl" -D "$postgres_dir/data" -l "$postgres_dir/log" -s -w start \
    -o "-c listen_addresses=127.0.0.1 -c port=$postgres_port -c unix_socket_directories= -c fsync=off"
HORNBEAM_TEST_POSTGRES="host=127.0.0.1 port=$postgres_port user=hornbeam dbname=postgres"
export HORNBEAM_TEST_POSTGRES="$HORNBEAM_TEST_POSTGRES password=$(cat "$postgres_dir/password")"
