"""Puts questions about finished fits to the workers."""

from pathlib import Path

from estimators.models import settled_seed
from estimators.schema import Schema
from service.datasets import Datasets
from service.jobs import Jobs
from service.problems import data_deleted
from service.schemas.answers import EnvelopeQuestion, PredictionsQuestion, SensitivityQuestion
from service.settings import Settings
from service.sources.fetch import fetch
from service.storage.data_directory import DataDirectory
from service.storage.job_records import JobRecord
from service.storage.table_files import is_deleted
from service.workers.pool import Pool
from service.workers.tasks.answers import Answer, Ask, Predict


class Answers:
    def __init__(
        self, settings: Settings, directory: DataDirectory, pool: Pool, datasets: Datasets, jobs: Jobs
    ) -> None:
        self._settings = settings
        self._directory = directory
        self._pool = pool
        self._datasets = datasets
        self._jobs = jobs

    async def ask(self, question: Schema, *fit_ids: str) -> Answer:
        fits = list(map(self._jobs.stored_fit, fit_ids))
        async with self._pool.lease("answers", fits[0].table) as worker:
            return await worker.run(Ask(question, fits, self._pool.free_cores), self._settings.time_limit)

    async def predict(self, question: PredictionsQuestion | Path, fit_id: str) -> Answer:
        fit = self._jobs.stored_fit(fit_id)
        if isinstance(question, Path):  # its rows are inline
            return await self._pool.run("answers", Predict(question, fit, None))
        if question.data is None or question.data.url is None:
            table = fit.table if question.data is None else self._datasets.table_of(question.data)
            return await self._pool.run("answers", Predict(question, fit, table), table)
        async with self._directory.scratch() as folder:
            await fetch(question.data.url, folder / "body", self._settings)
            return await self._pool.run("answers", Predict(question, fit, folder / "body"))

    async def start_envelope(self, question: EnvelopeQuestion, fit_id: str) -> JobRecord:
        question = question.model_copy(update={"seed": settled_seed(question.seed)})
        return await self._jobs.submit("envelope", question, self._fitted_table(fit_id), fit_id, in_chunks=True)

    async def start_sensitivity(self, question: SensitivityQuestion, fit_id: str) -> JobRecord:
        return await self._jobs.submit("sensitivity", question, self._fitted_table(fit_id), fit_id)

    def _fitted_table(self, fit_id: str) -> str:
        table = self._jobs.stored_fit(fit_id).table
        if is_deleted(self._directory.tables, table):
            raise data_deleted()
        return table
