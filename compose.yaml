# cp .env.example .env
# PROJECT=~/coursework docker compose run --rm agent "PROMPT"
services:
  agent:
    build: .
    env_file: .env
    user: "${PROJECT_OWNER:-1000:1000}" # On Linux: what `id -u` and `id -g` print.
    volumes:
      - ${PROJECT:-.}:/workspace
      - data:/data # Journals and checkpoints, for resume and undo.
    extra_hosts:
      - host.docker.internal:host-gateway
    init: true
    stdin_open: true
    tty: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]

volumes:
  data:
