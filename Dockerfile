FROM python:3.12-slim-bookworm

ARG EXTRAS=postgres,redis,embeddings
COPY pyproject.toml constraints.txt README.md LICENSE /source/
COPY migrations /source/migrations
COPY server /source/server
RUN pip install --no-cache-dir --constraint /source/constraints.txt "/source[${EXTRAS}]" \
    && useradd --uid 1000 --create-home threadkeep

USER 1000
WORKDIR /home/threadkeep
EXPOSE 8000
# Without `trust_env=False`, a proxy that is set for the provider would get this request too.
HEALTHCHECK CMD ["python", "-c", "import httpx; httpx.get('http://127.0.0.1:8000/healthz', trust_env=False).raise_for_status()"]
ENTRYPOINT ["threadkeep"]
CMD ["serve", "--host", "0.0.0.0"]
