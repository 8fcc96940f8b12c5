"""Everything that stands behind the HTTP calls."""

from service.answers import Answers
from service.chunks import Chunks
from service.datasets import Datasets
from service.jobs import Jobs
from service.settings import Settings
from service.simulations import Simulations
from service.storage.data_directory import DataDirectory
from service.storage.database import Database
from service.storage.dataset_records import DatasetRecords
from service.storage.job_records import JobRecords
from service.workers.pool import Pool


class Backend:
    def __init__(self, settings: Settings, directory: DataDirectory, database: Database) -> None:
        self.settings = settings
        self.directory = directory
        self.database = database
        self.pool = Pool(settings, directory)
        self.datasets = Datasets(settings, directory, DatasetRecords(database), self.pool)
        self.jobs = Jobs(settings, JobRecords(database), self.pool, Chunks(settings, directory, self.pool))
        self.simulations = Simulations(directory, self.pool, self.datasets, self.jobs)
        self.answers = Answers(settings, directory, self.pool, self.datasets, self.jobs)
