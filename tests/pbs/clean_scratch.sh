#!/bin/sh
# MetaCentrum's command. It empties the folder on this node only, which is the least that a job can count on.
exec find "${SCRATCHDIR:?}" -mindepth 1 -delete
