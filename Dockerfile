FROM python:3.15-slim AS build
WORKDIR /source
COPY pyproject.toml README.md ./
COPY service service
COPY workers workers
COPY migrations migrations
RUN python -m venv /opt/anchorline && /opt/anchorline/bin/pip install --no-cache-dir .

FROM python:3.15-slim
RUN useradd --uid 10001 --create-home anchorline && install -d -o anchorline -m 700 /data
COPY --from=build /opt/anchorline /opt/anchorline
ENV PATH=/opt/anchorline/bin:$PATH ANCHORLINE_DATA_DIR=/data
USER 10001
WORKDIR /data
VOLUME /data
EXPOSE 8000
CMD ["anchorline", "serve", "--host", "0.0.0.0", "--port", "8000"]
