# shellcheck shell=bash

# This mails a notebook's address once it answers.
gpuyard_mail_address() {
    (
        until [ -s "$GPUYARD_LIVE/notebook" ]; do sleep 1 && [ -d "$GPUYARD_LIVE" ] || exit; done
        read -r port token <"$GPUYARD_LIVE/notebook"
        printf '%s\n' "Run: gpuyard open $gpuyard_job" "Or, within the site's network: http://$MASTER_ADDR:$port/lab?token=$token" |
            mail -s "JupyterLab $gpuyard_job is ready" "$gpuyard_mail_to" ||
            echo "gpuyard: this node can't send mail. Use 'gpuyard open'." >&2
    ) &
}
