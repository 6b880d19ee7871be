"""A sweep as a job on a cluster, through the Ray Jobs API."""

import asyncio
import contextlib
import shlex
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import aiohttp
from ray.exceptions import AuthenticationError
from ray.job_submission import JobDetails, JobStatus, JobSubmissionClient

from orchestration.environment import silenced, variables
from orchestration.launching.cluster_file import ClusterFile
from orchestration.launching.staging import pack, stage_models
from orchestration.launching.tunnel import tunnel
from orchestration.progress import ProgressCallback
from results.storage.lease import wait_for_dead_holder
from results.storage.store import Store
from search_spaces.sweep import Sweep
from training.core.errors import InputError

OUT_KEY = "consweep_out"
POLL_SECONDS = 0.5
STOPPING_SECONDS = 60
COMMAND_NOT_FOUND = 127
_CHATTY_LOGGERS = ("ray.dashboard.modules.dashboard_sdk", "ray.dashboard.modules.job.sdk")


class RemoteSweep:
    """A cluster's jobs for one OUT. The latest stands for the sweep."""

    def __init__(self, client: JobSubmissionClient, store: Store) -> None:
        self._client = client
        self._store = store
        self._key = store.location.partition("?")[0].rstrip("/")

    @classmethod
    @contextlib.contextmanager
    def reached(
        cls, cluster: ClusterFile | None, address: str | None, store: Store
    ) -> Iterator["RemoteSweep"]:
        with contextlib.ExitStack() as stack:
            stack.enter_context(silenced("ray", *_CHATTY_LOGGERS))
            if address is None:
                assert cluster is not None
                address = stack.enter_context(tunnel(cluster.path))
            # Ray would let an address from the environment win over the one that it is given.
            stack.enter_context(variables(RAY_API_SERVER_ADDRESS=address))
            try:
                client = JobSubmissionClient(address)
            except (OSError, RuntimeError, ValueError, AuthenticationError) as error:
                raise InputError(f"Cannot use the Ray dashboard at {address}: {error}") from None
            try:
                yield cls(client, store)
            except AuthenticationError as error:
                raise InputError(f"The cluster at {address} refuses: {error}") from None

    @property
    def is_running(self) -> bool:
        return any(not job.status.is_terminal() for job in self._jobs())

    def submit(self, sweep: Sweep, callback: ProgressCallback) -> None:
        wait_for_dead_holder(self._store, callback.working)
        with tempfile.TemporaryDirectory(prefix="consweep-") as folder:
            file = pack(sweep, self._store, Path(folder), callback)
            environment = stage_models(sweep, self._store, callback)
            environment["RAY_JOB_STOP_WAIT_TIME_S"] = str(STOPPING_SECONDS)
            callback.working("Submitting")
            try:
                self._client.submit_job(
                    entrypoint=shlex.join(["consweep", "run", file, "--out", self._store.location]),
                    runtime_env={"working_dir": folder, "env_vars": environment},
                    metadata={OUT_KEY: self._key},
                )
            except RuntimeError as error:
                raise InputError(f"The cluster did not take the sweep: {error}") from None

    def follow(self, show: Callable[[str], None]) -> int:
        """Show the job's output from its start to its end, and return its exit status."""
        job = self._latest()

        async def relay() -> None:
            async for lines in self._client.tail_job_logs(str(job.submission_id)):
                show(lines.removesuffix("\n"))

        try:
            asyncio.run(relay())
            job = self._ended(job)
        except (OSError, RuntimeError, aiohttp.ClientError) as error:
            raise ConnectionError(
                f"The connection to the cluster was lost ({type(error).__name__}). If the head is "
                "up, the sweep goes on, and `consweep attach` follows it again. If not, `ray up` "
                "and the same `submit` resume it."
            ) from error
        if job.driver_exit_code == COMMAND_NOT_FOUND:
            raise InputError("consweep is not installed on the head. See its setup_commands.")
        if job.status == JobStatus.FAILED and job.driver_exit_code not in (1, 2):
            show(str(job.message).splitlines()[0])  # The sweep itself had no chance to say why.
        return 0 if job.status == JobStatus.SUCCEEDED else 2 if job.driver_exit_code == 2 else 1

    def stop(self) -> bool:
        """Return whether it was running."""
        job = self._latest()
        was_running = self._client.stop_job(str(job.submission_id))
        self._ended(job)
        return was_running

    def _jobs(self) -> list[JobDetails]:
        jobs = (job for job in self._client.list_jobs() if job.submission_id)
        return [job for job in jobs if (job.metadata or {}).get(OUT_KEY) == self._key]

    def _latest(self) -> JobDetails:
        if not (jobs := self._jobs()):
            raise InputError(f"No sweep for {self._store.location} was submitted to this cluster.")
        return max(jobs, key=lambda job: (not job.status.is_terminal(), job.start_time or 0))

    def _ended(self, job: JobDetails) -> JobDetails:
        while not job.status.is_terminal():
            time.sleep(POLL_SECONDS)
            job = self._client.get_job_info(str(job.submission_id))
        return job
