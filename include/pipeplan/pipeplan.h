#pragma once

// The whole public interface.
#include "pipeplan/bounds.h"
#include "pipeplan/check_files.h"
#include "pipeplan/convert.h"
#include "pipeplan/error.h"
#include "pipeplan/formats.h"
#include "pipeplan/generate.h"
#include "pipeplan/limits.h"
#include "pipeplan/optimize.h"
#include "pipeplan/pictures.h"
#include "pipeplan/repetend.h"
#include "pipeplan/report_formats.h"
#include "pipeplan/show.h"
#include "pipeplan/terminal.h"
#include "pipeplan/timing.h"
#include "pipeplan/version.h"
