"""Joining a job that spans several hosts."""

import ipaddress
import os
import socket

import jax

from fovea_jax.errors import FoveaError

EVERY_ADDRESS = "::" if socket.has_dualstack_ipv6() else "0.0.0.0"
HOW_TO_JOIN = "Use HOST:PORT,COUNT,RANK, or auto under Slurm, Open MPI or on a TPU slice."


def _listening_address(host: str, port: int) -> str:
    """The address at which the first process awaits the others, who know it as `host`.

    Debian and Ubuntu resolve a machine's own name to 127.0.1.1, which no other host can reach. The
    address that the others use is then unknown, so it listens on all, as JAX does by default.
    """
    resolved = str(socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0][4][0])
    meant_as_loopback = host in (resolved, "localhost")
    if ipaddress.ip_address(resolved).is_loopback and not meant_as_loopback:
        return EVERY_ADDRESS
    return resolved


def _free_socket_address(host: str, port: int) -> str:
    """`HOST:PORT` for JAX to bind. Given a port that is taken, it would abort the process."""
    address = _listening_address(host, port)
    is_ipv6 = ":" in address
    socket.create_server(
        (address, port),
        family=socket.AF_INET6 if is_ipv6 else socket.AF_INET,
        dualstack_ipv6=address == "::",
    ).close()
    return f"[{address}]:{port}" if is_ipv6 else f"{address}:{port}"


def join_cluster() -> None:
    """Join the job that `FOVEA_CLUSTER` names, if any: `auto`, or `HOST:PORT,COUNT,RANK`."""
    cluster = os.environ.get("FOVEA_CLUSTER", "")
    if not cluster:
        return
    # JAX's own service would swallow the SIGTERM on which training saves.
    jax.config.update("jax_enable_preemption_service", False)
    try:
        if cluster.lower() == "auto":
            return jax.distributed.initialize()
        address, count, rank = cluster.split(",")
        host, port = address.rsplit(":", 1)
        listening = _free_socket_address(host.strip("[]"), int(port)) if int(rank) == 0 else None
        jax.distributed.initialize(
            address,
            int(count),
            int(rank),
            cluster_detection_method="deactivate",
            coordinator_bind_address=listening,
        )
    except (ValueError, OverflowError) as error:
        raise FoveaError(f"Cannot join FOVEA_CLUSTER={cluster} ({error}). {HOW_TO_JOIN}") from error
    except OSError as error:
        raise FoveaError(
            f"Cannot listen at FOVEA_CLUSTER={cluster} ({error.strerror}). Give this host's own "
            "name or address, and a port that is free."
        ) from error
