# One image for MLflow, Prefect and the workers, so that all have the versions of requirements.lock.
FROM python:3.11-slim

WORKDIR /opt/plantcast
COPY pyproject.toml requirements.lock README.md ./
COPY components components
COPY flows flows
COPY conf conf
COPY expectations expectations
RUN pip install --no-cache-dir --constraint requirements.lock '.[servers]' \
    && useradd --create-home plantcast
COPY infra/services.py infra/prefect.yaml ./

USER plantcast
WORKDIR /home/plantcast
CMD ["plantcast", "--help"]
