"""Starts studies, draws single samples from their designs, and hands out their tables."""

from typing import BinaryIO, Literal, TypeVar

from estimators.models import settled_seed
from service.datasets import Datasets
from service.jobs import Jobs
from service.schemas.simulations import DesignSource, Draw, DrawRequest, SimulationRequest, StudyPart
from service.storage.data_directory import DataDirectory
from service.storage.job_records import JobRecord
from service.storage.table_files import table_path
from service.workers.pool import Pool
from service.workers.tasks.jobs import Inputs, Plan
from service.workers.tasks.simulations import DrawSample, ExportStudy

SourceT = TypeVar("SourceT", bound=DesignSource)


class Simulations:
    def __init__(self, directory: DataDirectory, pool: Pool, datasets: Datasets, jobs: Jobs) -> None:
        self._directory = directory
        self._pool = pool
        self._datasets = datasets
        self._jobs = jobs

    async def start(self, request: SimulationRequest) -> JobRecord:
        """A design that cannot run, or is too large, is refused before it becomes a job."""
        request, table, fit = self._resolved(request)
        await self._pool.run("answers", Plan(Inputs("simulation", request.model_dump_json(), table, fit)), table)
        return await self._jobs.submit("simulation", request, table, request.fit, in_chunks=True)

    async def draw(self, request: DrawRequest) -> Draw:
        request, table, fit = self._resolved(request)
        async with self._directory.scratch() as folder:
            stored, models = await self._pool.run("intake", DrawSample(request, table, fit, folder), table)
            return Draw.model_validate(dict(self._datasets.record(stored)) | {"seed": request.seed, "models": models})

    async def open(self, study_id: str, part: StudyPart, kind: Literal["csv", "parquet"]) -> BinaryIO:
        result = self._jobs.result_of(self._jobs.get(study_id, "simulation"))
        estimates = table_path(self._directory.estimates, study_id)
        if (part, kind) == ("estimates", "parquet"):
            return estimates.open("rb")
        async with self._directory.scratch() as folder:
            source = estimates if part == "estimates" else result
            await self._pool.run("intake", ExportStudy(source, part, kind, folder / "rows"))
            return (folder / "rows").open("rb")

    def _resolved(self, request: SourceT) -> tuple[SourceT, str | None, bytes | None]:
        """With its seed settled; the table of its covariates; and the result of its fit."""
        request = request.model_copy(update={"seed": settled_seed(request.seed)})
        if request.fit is not None:
            fit = self._jobs.stored_fit(request.fit)
            return request, fit.table, fit.result
        return request, None if request.data is None else self._datasets.table_of(request.data), None
