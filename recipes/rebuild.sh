#!/usr/bin/env bash
# Rebuild the shipped weights: recipes/rebuild.sh TRAIN_FOLDER [fabrizio|scene|zini]...
# TRAIN_FOLDER holds the sets that docs/models.md lists. The fonts are fetched from Debian 12.
set -euo pipefail
train=$(realpath "$1")
shift
models=$(realpath "$(dirname "$0")/../gpudetect/models")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

fabrizio() {
    python -m gpudetect train --fresh fabrizio --seed 0 --output "$models/fabrizio.npz" \
        "$train/icdar2003" "$train/no-text"
}

scene() {
    (cd "$work" && apt-get download --quiet fonts-{allerta,arphic-ukai,b612,bebas-neue,cabin} \
        fonts-{comfortaa,comic-neue,dancingscript,dejavu-core,dosis,freefont-ttf,kaushanscript} \
        fonts-{lato,league-spartan,leckerli-one,liberation2,lobster,noto-cjk,open-sans,opendin} \
        fonts-{paratype,play,roboto-slab,roboto-unhinted,routed-gothic,urw-base35,vollkorn} \
        fonts-{wqy-zenhei,yanone-kaffeesatz,adf-baskervald,adf-gillius,adf-universalis,apropal} \
        fonts-{beteckna,cabinsketch,cantarell,clear-sans,courier-prime,crosextra-carlito} \
        fonts-{dkg-handwriting,ebgaramond,gnutypewriter,go,humor-sans,inconsolata,isabella,jura} \
        fonts-{karla,league-mono,lobstertwo,lxgw-wenkai,manrope,national-park,ocr-a,ocr-b} \
        fonts-{oldstandard,osifont,oxygen,quattrocento,quicksand,roadgeek,rufscript,smiley-sans} \
        fonts-{sora,tomsontalks,tuffy,material-design-icons-iconfont})
    for package in "$work"/*.deb; do dpkg --extract "$package" "$work/fonts"; done
    local data=(
        "$train"/{icdar2003,icdar2015,td500,no-text} --partial "$train/containers"
        --loose "$train/plates" --loose "$train/svt" --fonts "$work/fonts/usr/share/fonts"
    )
    python -m gpudetect train "${data[@]}" --fresh scene --views 26 --seed 0 --output "$work/first.npz"
    # This adds the photographs that were held out, and the partial sets now supply background.
    python -m gpudetect train "${data[@]}" --model "$work/first.npz" --views 20 --seed 1 --all \
        --output "$models/scene.npz"
}

# This comes after scene, which finds the unlabelled text that must not count as background.
zini() {
    python -m gpudetect train --fresh zini --seed 0 --output "$models/zini.npz" \
        "$train/no-text" --partial "$train/containers" --loose "$train/plates"
}

(($#)) || set -- fabrizio scene zini
for model; do
    case $model in
    fabrizio | scene | zini) "$model" ;;
    *) echo "no recipe for $model" >&2 && exit 2 ;;
    esac
done
