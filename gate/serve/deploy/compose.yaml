# Two replicas with one PostgreSQL, behind one address on loopback. docs/deploy.md has the steps.
name: tallygate

x-replica: &replica
  build: ../../..
  restart: unless-stopped
  # A check that is under way can take this long to be answered.
  stop_grace_period: 50s
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  environment:
    TALLYGATE_STATE: postgres://tallygate@postgres/tallygate?sslmode=disable
    PGPASSWORD: ${POSTGRES_PASSWORD:?Set POSTGRES_PASSWORD in .env}
  depends_on:
    postgres:
      condition: service_healthy

services:
  # Each replica writes a chain of its own, and so has a volume of its own.
  gate-1:
    <<: *replica
    volumes:
      - gate-1:/var/lib/tallygate
      - keys:/var/lib/tallygate-keys
      - ./policy:/etc/tallygate:ro

  gate-2:
    <<: *replica
    volumes:
      - gate-2:/var/lib/tallygate
      - keys:/var/lib/tallygate-keys
      - ./policy:/etc/tallygate:ro

  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: tallygate
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?Set POSTGRES_PASSWORD in .env}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      # While it sets itself up, the server listens only on its socket.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, tallygate]
      interval: 2s
      retries: 30

  proxy:
    image: nginx:1.28
    restart: unless-stopped
    ports:
      - 127.0.0.1:8787:8787
    volumes:
      - ./nginx.conf:/etc/nginx/conf.d/default.conf:ro
    depends_on: [gate-1, gate-2]

volumes:
  gate-1:
  gate-2:
  keys:
  postgres:
