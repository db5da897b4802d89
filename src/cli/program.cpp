#include <CLI/CLI.hpp>
#include <algorithm>

#include "cli/command.h"
#include "cli/console.h"
#include "model/run_options.h"
#include "pipeplan/version.h"
#include "support/escape.h"
#include "support/names.h"

namespace pipeplan::cli {
namespace {

constexpr const char* program_examples = R"(Examples:
  pipeplan generate 1f1b --devices 4 --microbatches 8 -o plan.json
  pipeplan optimize --workload schedules/t5.workload.json -o t5.sched.json
  pipeplan check schedules/ --strict
  pipeplan convert plan.json -o plan.csv
  pipeplan show plan.json -o plan.svg

`pipeplan COMMAND --help` gives a command's flags.
Exit status: 0 done; 1 a schedule is invalid, over budget, or nothing fits;
2 the command cannot be carried out.)";

std::vector<Command>& commands() {
  static std::vector<Command> all;
  return all;
}

/// Refuses what no option of the command took, suggesting the nearest flag.
void refuse_extras(const CLI::App& command) {
  const std::vector<std::string> extras = command.remaining();
  const auto extra = std::ranges::find_if(extras, [](const std::string& word) { return word != "--"; });
  if (extra == extras.end()) return;
  // A flag whose value is optional takes it only after an equals sign.
  if (command.get_name() == "partition" && command.count("--recompute") > 0 && !extra->starts_with('-'))
    throw Error(formatted("unexpected argument {}; --recompute takes its value as in --recompute=auto", quote(*extra)));
  std::vector<std::string> flags;
  for (const CLI::Option* option : command.get_options()) {
    for (const std::string& name : option->get_lnames()) flags.push_back("--" + name);
  }
  const std::string near = nearest(extra->substr(0, extra->find('=')), {flags.begin(), flags.end()});
  throw Error(formatted("{}{}{}", extra->starts_with('-') ? "unknown flag " : "unexpected argument ", quote(*extra),
                        near.empty() ? formatted("; see `pipeplan {} --help`", command.get_name())
                                     : formatted("; did you mean {}?", near)));
}

}  // namespace

Command::Command(int place, std::string_view word, std::string_view purpose, Runner (*declare_flags)(Flags&)) noexcept
    : position(place), name(word), summary(purpose), declare(declare_flags) {
  commands().push_back(*this);
}

void Flags::required_positional(const std::string& name, std::string& target, const std::string& help) {
  app_->add_option(name, target, help)->required()->type_name("");
}

void Flags::positionals(const std::string& name, std::vector<std::string>& target, const std::string& help) {
  app_->add_option(name, target, help)->type_name("");
}

void Flags::custom(const std::string& names, const std::string& value,
                   const std::function<void(const std::string&)>& read, const std::string& help) {
  const auto read_or_refuse = [read, flag = names.substr(names.rfind("--"))](const std::string& word) {
    try {
      read(word);
    } catch (const Error& error) {
      throw Error(formatted("{}: {}", flag, error.what()));
    }
  };
  const std::string_view alias = get_flag_alias(names);
  const std::string spellings = alias.empty() ? names : formatted("{},{}", names, alias);
  app_->add_option_function<std::string>(spellings, read_or_refuse, help)->type_name(value)->group(group_);
}

void Flags::text(const std::string& names, const std::string& value, std::optional<std::string>& target,
                 const std::string& help) {
  custom(names, value, [&target](const std::string& word) { target = word; }, help);
}

void Flags::count(const std::string& names, const std::string& value, std::optional<std::uint32_t>& target,
                  const std::string& help, std::uint32_t least) {
  custom(names, value, [&target, least](const std::string& word) { target = parse_count(word, least); }, help);
}

void Flags::number(const std::string& names, const std::string& value, std::optional<Decimal>& target,
                   const std::string& help) {
  custom(names, value, [&target](const std::string& word) { target = Decimal::parse(word); }, help);
}

void Flags::memory(const std::string& names, const std::string& value, std::optional<MemoryLimit>& target,
                   const std::string& help) {
  custom(names, value, [&target](const std::string& word) { target = MemoryLimit::parse(word); }, help);
}

void Flags::toggle(const std::string& names, bool& target, const std::string& help) {
  app_->add_flag(names, target, help)->group(group_);
}

void Flags::toggle(const std::string& names, const std::string& word,
                   const std::function<void(bool is_on, bool has_word)>& set, const std::string& help) {
  const auto read = [names, word, set](const std::string& given) {
    bool is_on = true;
    if (given != word && !CLI::detail::lexical_cast(given, is_on))
      throw Error(formatted("{0}: expected {0} alone or {0}={1}, not {2}", names, word, quote(given)));
    set(is_on, given == word);
  };
  app_->add_flag(names, help)->each(read)->group(group_);
}

void Flags::footer(const std::string& text) { app_->footer(text); }

int run_program(int argc, const char* const* argv) {
  CLI::App app("Plans pipeline-parallel training offline, and validates schedule files in CI.", "pipeplan");
  app.set_version_flag("--version", formatted("pipeplan {}", version()), "Print the version and exit");
  app.require_subcommand(0, 1);
  app.get_formatter()->column_width(30);
  std::ranges::sort(commands(), {}, &Command::position);
  std::vector<std::pair<CLI::App*, Runner>> runs;
  for (const Command& command : commands()) {
    CLI::App* subcommand =
        app.add_subcommand(std::string(command.name), std::string(command.summary))->group("Commands")->allow_extras();
    Flags flags(*subcommand);
    runs.emplace_back(subcommand, command.declare(flags));
  }
  app.footer(program_examples);

  if (argc > 1 && argv[1][0] != '-') find_named(commands(), "command", argv[1]);
  try {
    app.parse(argc, argv);
  } catch (const CLI::CallForVersion& request) {
    print(formatted("{}\n", request.what()));
    return 0;
  } catch (const CLI::Success&) {
    print(app.help());
    return 0;
  } catch (const CLI::ParseError& error) {
    throw Error(formatted("{}; see --help", printable(error.what())));
  }
  for (const auto& [subcommand, run] : runs) {
    if (!subcommand->parsed()) continue;
    refuse_extras(*subcommand);
    return run();
  }
  throw Error(formatted("name a command\n\n{}", app.help()));
}

}  // namespace pipeplan::cli
