# Have Dask, and cstg, talk only to those who have one key. Otherwise a scheduler runs anybody's code.
#
#   source dask-tls.sh             makes ~/.cstg-dask.pem unless it exists, and uses it in this shell
#   source dask-tls.sh KEY.pem     the same with another file
#
# Do this before `dask scheduler`, `dask worker` and `cstg audit --dask tls://...`, with the same file on each host.
dask_key=$(realpath "${1:-$HOME/.cstg-dask.pem}")
[ -e "$dask_key" ] || (
    umask 077
    openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 3650 -subj /CN=cstg-dask \
        -keyout "$dask_key" -out "$dask_key"
)
export DASK_DISTRIBUTED__COMM__DEFAULT_SCHEME=tls
export DASK_DISTRIBUTED__COMM__REQUIRE_ENCRYPTION=True
export DASK_DISTRIBUTED__COMM__TLS__CA_FILE=$dask_key
export DASK_DISTRIBUTED__COMM__TLS__CLIENT__CERT=$dask_key
export DASK_DISTRIBUTED__COMM__TLS__SCHEDULER__CERT=$dask_key
export DASK_DISTRIBUTED__COMM__TLS__WORKER__CERT=$dask_key
# The HTTP ports ask for no key, so they say only that the process is alive.
export DASK_DISTRIBUTED__SCHEDULER__HTTP__ROUTES='["distributed.http.health"]'
export DASK_DISTRIBUTED__WORKER__HTTP__ROUTES='["distributed.http.health"]'
