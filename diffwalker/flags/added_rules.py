"""The rules for text that raises a flag when it is added. Those for secrets are in `content/secrets.py`."""

from diffwalker.flags.matching import CODE, Rule

_SKIPPED = "Test skipped with `{}`"
_SILENCED = "Check silenced with `{}`"
_SWALLOWED = "Error caught and dropped"
_MAY_FAIL = "Allowed to fail with `{}`"
_UNVERIFIED = "Certificate checking switched off with `{}`"
_SWITCHED_OFF = "Check switched off with `{}`"
_DEFAULTED = "Error caught and turned into `{}`"
_LOGGED = "Error caught and only logged"
_NOW_CAUGHT = "Old code put inside a handler that drops the error"
_DISCARDED = "Failure ignored with `{}`"
_LEFT_OUT = "Tests left out of the run with `{}`"

# A value that stands for nothing, such as `None`, 0 or an empty list.
_DEFAULT = (
    r"(None|null|nil|undefined|[Tt]rue|[Ff]alse|0(\.0)?[mLf]?|-1|\[\]|\{\}|\" {0,20}\"|default|(list|dict|set)\(\)"
    r"|[\w.<>]{0,40}([eE]mpty\w{0,10}(<\w{1,40}>)?(\(\))?|(List|Map|Set)\.of\(\))|new \w{1,20}<[\w, ]{0,40}>\(\))"
)
# A statement that logs or prints.
_LOG = (
    r"((self\.|this\.|Rails\.)?_?(log|logger|logging|console|Console|Log|LOG|LOGGER|System\.(out|err))\.\w{1,20}"
    r"|print|println|puts|warn|\w{1,20}\.printStackTrace)\b[^\n{}]{0,200}"
)
_EXCEPT_ANY = r"\bexcept( \(?(Base)?Exception\)?( as \w+)?)?:"
_CATCH = r"\bcatch ?(\([^()\n]{0,100}\))?\s{0,80}\{\s{0,400}"
# With no type named, or with one that takes in every error.
_CATCH_ANY = (
    r"\bcatch ?(\((\w{1,20}(: (any|unknown|Exception|Throwable))?"
    r"|(final )?(Runtime)?(Exception|Throwable) \w{1,20})\))?"
    r"\s{0,80}\{\s{0,400}"
)
_RESCUE_ANY = r"\brescue( StandardError| Exception)?( => \w+)?\s{1,200}"

# fmt: off
HIDDEN = (
    Rule("secret", "Hidden character that changes the direction of text: {}", "", "[\u202a-\u202e\u2066-\u2069]",
         ("a.js: // \u202e } if (admin) {",), ("a.js: // שלום",), view="text"),
    Rule("secret", "Invisible text, written in Unicode tag characters", "",
         "(?<![\U0001f3f4\U000e0020-\U000e007f])[\U000e0020-\U000e007e]{2,200}",
         ("a.md: Hello\U000e0068\U000e0069",), ("a.md: \U0001f3f4\U000e0067\U000e0062\U000e007f",), view="text"),
)

SKIPS = (
    Rule("test", _SKIPPED, "python",
         r"\b(pytest\.(mark\.(skip|skipif|xfail)|skip|xfail)|unittest\.(skip\w*|expectedFailure)|self\.skipTest)\b"
         r"|@(skip|skipIf|skipUnless|expectedFailure|mark\.(skip|skipif|xfail))\b",
         ("a.py: @pytest.mark.skip(reason='slow')", "a.py: self.skipTest('later')", "a.py: @unittest.skipIf(CI, 'x')"),
         ("a.py: reader.skip(3)", "a.py: # pytest.skip() would hide it")),
    Rule("test", _SKIPPED, "javascript",
         r"\b(it|test|describe|suite|context)(\.\w+)?\.(skip|skipIf|fixme|failing|fails)\b"
         r"|(?<![\w.])(x(it|test|describe|context|specify)|(this|t|ctx)\.skip)(?=\()",
         ("a.js: it.skip('adds', f)", "a.ts: xdescribe('cart', f)", "a.js: this.skip()"),
         ("a.js: query.skip(10)", "a.js: process.exit(1)")),
    Rule("test", _SKIPPED, "go", r"\b(t|b|tb|T\(\))\.Skip(f|Now)?(?=\()",
         ('a_test.go: t.Skipf("no %s", tool)',), ("a_test.go: reader.Skip(1)",), where="tests"),
    Rule("test", _SKIPPED, "rust", r"#\[ignore\b|#\[cfg\((any\(\)|false|FALSE)\)\]", ("a.rs: #[ignore]",)),
    Rule("test", "Test skipped on a condition, with `{}`", "rust", r"#\[(?P<name>cfg_attr)\(.{1,200}, ignore\b",
         ("a.rs: #[cfg_attr(unix, ignore)]",)),
    Rule("test", "Test passes on any panic, with `{}`", "rust", r"#\[should_panic\]", ("a.rs: #[should_panic]",)),
    Rule("test", _SKIPPED, "python", r"\braise (unittest\.)?SkipTest\b|\b__test__ = False",
         ("test_a.py: raise unittest.SkipTest('later')",), where="tests"),
    Rule("test", _SKIPPED, "java", r"@(Disabled\w*|Ignore)\b|\benabled ?= ?false(?=[,)])|\bassumeTrue\(false\b"
         r"|\bassumeFalse\(true\b",
         ('ATest.java: @Disabled("slow")', "ATest.kt: @Ignore"), ("Entity.kt: @Ignore",), where="tests"),
    Rule("test", _SKIPPED, "csharp", r"(?<=[(, ])Skip(?= ?= ?\")|(?<=[\[ ])(Ignore|Explicit)(?=[(\]])"
         r"|\bAssert\.(Ignore|Skip|Inconclusive)\b",
         ('ATests.cs: [Theory(Skip = "slow")]', 'ATests.cs: [Ignore("slow")]'), where="tests"),
    Rule("test", _SKIPPED, "ruby javascript",
         r"^[ \t]*+(it|test|describe|context)[ (]\".{0,200}, (\{ )?"
         r"(?P<name>:(skip|pending)\b|(skip|pending): (true|\"))",
         ("a_spec.rb: it 'adds', :skip do", "a.test.js: test('adds', { skip: true }, f)"), where="tests"),
    Rule("test", _SKIPPED, "go", r"//go:build ignore\b", ("a_test.go: //go:build ignore",), view="comments",
         where="tests"),
    Rule("test", _SKIPPED, "ruby shell",
         r"^[ \t]*+(?P<name>skip|pending|xit|xspecify|xdescribe|xcontext|xscenario)(?=$|[ (](?! ?=))",
         ("a_spec.rb: pending 'later'", "a_test.rb: skip", "a.bats: skip"), ("a_test.rb: skip = 3",), where="tests"),
)

TEST = (
    Rule("test", "Test focused with `{}`, so the others do not run", "javascript ruby",
         r"\b(it|test|describe|suite|context)(\.\w+)?\.only\b|(?<![\w.])f(it|describe|context)(?=[( ]\")"
         r"|\bfocus: true(?= do)",
         ("a.test.js: test.only('adds', f)", "a_spec.rb: fit 'adds' do"), ("a.test.js: model.fit('x')",),
         where="tests"),
    Rule("test", "A failed assertion is caught and dropped", "python", r"\bexcept AssertionError:\s{1,200}pass\b",
         ("test_a.py: except AssertionError:\n    pass",), where="tests"),
    Rule("test", "A failed assertion is caught and dropped", "javascript java csharp",
         r"\b(expect|assert\w{0,20}|Assert\.\w{1,20})[(.].{0,300}\s{0,80}\}\s{0,80}"
         r"(?P<name>catch) ?(\((\w{1,20}|(Assertion\w{1,20}|Throwable) \w{1,20})\))?\s{0,80}\{\s{0,400}\}",
         ("a.test.js: try {\n  expect(a).toBe(1)\n} catch {}",), where="tests"),
    Rule("test", "Assertion now runs only on a condition", CODE,
         r"^[ \t]*+(if|unless)\b.{1,200}\n[ \t]*+(await |self\.)?(assert|expect\(|Assert\.|require\.)",
         ("test_a.py: if rows:\n    assert rows[0] == 1",), where="tests", replaces="its second line"),
    Rule("test", _LEFT_OUT, "config ci shell java",
         r"-DskipTests\b|-Dmaven\.test\.skip\b|\bgradlew? .{0,80}(?P<name>-x test)\b|\bexcludeTestsMatching\b",
         ("a.sh: mvn verify -DskipTests",), view="uncommented", replaces="code"),
    Rule("test", _LEFT_OUT, "config ci shell",
         r"\b(go test|cargo test|rspec|jest|vitest|mocha|playwright test|dotnet test)\b.{0,200}? "
         r"(?P<name>--?skip|--exclude(-pattern)?|--grep-invert|--tag ~\w+|--filter(?= .{1,80}![=~]))(?![\w-])",
         ("a.sh: cargo test -- --skip slow",), view="uncommented"),
    Rule("test", _LEFT_OUT, "config ci shell python javascript",
         r"\b(pytest|addopts)\b.{0,200}? ?(?P<name>--ignore(-glob)?\b|--deselect|-k ['\"]not\b)"
         r"|\bcollect_ignore(_glob)?\b|\btestPathIgnorePatterns|--passWithNoTests|<skipTests>true",
         ("pytest.ini: addopts = --deselect test_a.py", "conftest.py: collect_ignore = ['test_a.py']"),
         view="uncommented"),
    Rule("test", "Test returns before it does anything", "python javascript go rust java csharp ruby",
         r"\b(def test|func Test|it[( ]|test[( ]|(void|fn|fun|Task) \w).{0,200}\n([ \t]*\{\n)?"
         r"[ \t]*(?P<name>return);?[ \t]*$",
         ("test_a.py: def test_a():\n    return\n    assert f()",), ("a.test.js: it('a', () => {\n  return f()",),
         where="tests"),
)

SUPPRESSION = (
    Rule("suppression", _SILENCED, "python",
         r"# ?(?P<name>(ruff: ?|flake8: ?)?noqa|pylint: ?(disable|skip-file)|nosec)\b",
         ("a.py: import a  # noqa: F401",), ("a.py: s = '# noqa'",), view="comments"),
    # Tests pass wrong types and reach for private names on purpose.
    Rule("suppression", _SILENCED, "python javascript",
         r"(#|//|/\*) ?(?P<name>(type|pyright|ty|pyrefly): ?ignore|mypy: ?(ignore-errors|disable-error-code)"
         r"|pyright: ?(basic|report\w+ ?= ?false)|@ts-(ignore|nocheck|expect-error))\b",
         ("a.py: f(1)  # type: ignore[arg-type]", "a.ts: // @ts-ignore"),
         ("a.ts: // We do not use @ts-ignore here.", "a.test.ts: // @ts-expect-error"),
         view="comments", where="outside tests"),
    Rule("suppression", _SILENCED, CODE,
         r"(//|/\*|#) ?(?P<name>(es|ox)lint-disable|tslint:disable|biome-ignore"
         r"|deno-lint-ignore|nolint|lint:ignore|#nosec|NOLINT|NOSONAR|nosemgrep|rubocop: ?(disable|todo)"
         r"|shellcheck disable|ReSharper disable|swiftlint:disable|pragma: no cover|(istanbul|c8|v8) ignore|:nocov:"
         r"|NOPMD|CHECKSTYLE[:.]OFF|noinspection|ktlint-disable|standard:disable|typed: ignore|revive:disable)",
         ("a.js: /* eslint-disable */", "a.go: f() //nolint:errcheck", "a.rb: # rubocop:disable Lint",
          "a.sh: # shellcheck disable=SC2086"),
         view="comments"),
    Rule("suppression", _SILENCED, "rust", r"#!?\[(allow|expect)\([\w:, =\"]{1,200}\)\]",
         ("a.rs: #[allow(dead_code)]",)),
    Rule("suppression", _SILENCED, "java csharp c",
         r"@(file:)?Suppress(Warnings|Lint|FBWarnings)?\b|#pragma warning disable|\bSuppressMessage(?=\()"
         r"|#nullable disable|#pragma (GCC|clang) diagnostic ignored",
         ('A.java: @SuppressWarnings("unchecked")', "A.cs: #pragma warning disable CA1000")),
    Rule("suppression", _SILENCED, "javascript", r"\bas (any|unknown as)\b",
         ("a.ts: (user as any).name",), ("a.ts: // as fast as any",), where="outside tests"),
    Rule("suppression", _SWITCHED_OFF, "config",
         r"\"(strict|strictNullChecks|noImplicitAny|noEmitOnError)\": ?false|\bignore_errors ?= ?[Tt]rue"
         r"|<TreatWarningsAsErrors>false|^strict ?= ?[Ff]alse|<NoWarn>",
         ('tsconfig.json: "noImplicitAny": false', "mypy.ini: ignore_errors = True"),
         view="uncommented", where="outside tests"),
    Rule("suppression", _SWITCHED_OFF, "javascript config",
         r"['\"](@[\w-]{1,40}/|no-|[a-z-]{1,20}/)[\w/-]{1,80}['\"]: \[?['\"]off['\"]"
         r"|\bignore(BuildErrors|DuringBuilds): true",
         ("eslint.config.js: 'no-undef': 'off'", "next.config.js: ignoreBuildErrors: true"),
         ("a.js: autocomplete: 'off'",), view="uncommented", where="outside tests"),
    Rule("suppression", _SWITCHED_OFF, "config java",
         r"\"(strict[A-Z]\w+|no(Implicit|Unused|Unchecked"
         r"|Fallthrough)\w+)\": ?false(?<!Checks\": false)(?<!Any\": false)"
         r"|\b(disallow_\w+|check_untyped_defs|warn_(return_any|unused_ignores)|strict_optional) ?= ?[Ff]alse"
         r"|\bignore_missing_imports ?= ?[Tt]rue|\b(typeCheckingMode|report[A-Z]\w+)\"? ?[=:] ?(\"(off|none)\"|false)"
         r"|\bdotnet_diagnostic\.\w+\.severity ?= ?(none|silent)|<Nullable>disable"
         r"|<(RunAnalyzers\w*|EnableNETAnalyzers|failOnViolation|failsOnError|failOnWarning)>false"
         r"|<(testFailureIgnore|\w+\.skip|maven\.test\.failure\.ignore)>true"
         r"|\b(ignoreFailures|isIgnoreFailures) ?=? ?true"
         r"|\b(abortOnError|allWarningsAsErrors|warningsAsErrors) ?=? ?false",
         ("mypy.ini: disallow_untyped_defs = False", "build.gradle: ignoreFailures = true",
          ".editorconfig: dotnet_diagnostic.CA2000.severity = none"), view="uncommented", where="outside tests"),
    Rule("suppression", _SWITCHED_OFF, "config javascript",
         r"\b(Enabled|enabled|active)\"?: false|\bdisable-all: true"
         r"|(?<![\w/'\"-])['\"]?(?!no-)[\w-]{1,60}['\"]?: \[?(['\"]off['\"]|off\b)|\bno-[\w-]{1,60}['\"]?: (off|0)\b",
         (".rubocop.yml: Enabled: false", ".eslintrc.yml: eqeqeq: off"),
         view="uncommented", within=r"rubocop|eslint|biome|detekt|golangci|oxlint"),
    Rule("suppression", _SWITCHED_OFF, "config", r"^[\w-]{1,60} = (\{ level = )?\"allow\"",
         ('Cargo.toml: [lints.clippy]\nunwrap_used = "allow"',), view="uncommented", within=r"lints"),
    Rule("suppression", "Git hooks skipped with `{}`", "shell ci config",
         r"\bgit (commit|push)\b.{0,200} (?P<name>--no-verify)", ("a.sh: git push --no-verify",), view="uncommented"),
    Rule("suppression", "Errors no longer stop the script: `{}`", "shell ci", r"\bset \+e\b(?![\s\S]{0,400}\bset -e)",
         ("a.sh: set +e",)),
    Rule("suppression", _DEFAULTED, "python",
         rf"{_EXCEPT_ANY}\s{{1,200}}({_LOG}\n\s{{1,200}})?(return"
         rf"|[\w.]{{1,60}} =) (?!None\b)(?P<name>{_DEFAULT})[ \t]*$",
         ("a.py: except Exception:\n    return []",), ("a.py: except KeyError:\n    return []",),
         where="outside tests"),
    Rule("suppression", _DEFAULTED, "javascript java csharp",
         rf"{_CATCH_ANY}({_LOG}\n\s{{1,200}})?(return )?(?P<name>{_DEFAULT});?\s{{0,400}}\}}",
         ("a.js: try { f() } catch { return [] }", "A.java: catch (Exception e) {\n  return null;\n}"),
         ("A.java: catch (NumberFormatException e) { return 0; }",), where="outside tests"),
    Rule("suppression", _DEFAULTED, "javascript",
         r"\.catch\((\(\w{0,20}\)|\w{1,20}) ?=> ?(?P<name>\[\]|\(\{\}\)|false|true|0|\"\")\)",
         ("a.js: f().catch(() => [])",), where="outside tests"),
    Rule("suppression", _DEFAULTED, "ruby",
         rf"(?:{_RESCUE_ANY}({_LOG}\n\s{{1,200}})?(return )?|\brescue )(?!nil)(?P<name>{_DEFAULT})[ \t]*$",
         ("a.rb: rescue StandardError\n  []\nend",), where="outside tests"),
    # A handler for some errors is everyday code, unless it is put around code that let them through.
    Rule("suppression", _NOW_CAUGHT, "python",
         r"^[ \t]*+try:\n(.{1,200}\n){1,4}?[ \t]*+except (?!\(?(Base)?Exception\b)[\w., ()]{1,200}:\s{1,200}"
         rf"({_LOG}\n\s{{1,200}})?(pass|continue|return( {_DEFAULT})?)[ \t]*$",
         ("a.py: try:\n    save(a)\nexcept OSError:\n    pass",), where="outside tests", replaces="its second line"),
    Rule("suppression", _NOW_CAUGHT, "java csharp",
         r"^[ \t]*+try \{\n(.{1,200}\n){1,4}?[ \t]*+\} catch \((\w{1,20}: )?(?!Runtime)\w{1,60}Exception[\w "
         r"|]{0,80}\) \{"
         rf"\s{{1,200}}({_LOG}\s{{1,200}}\}}|({_LOG}\n\s{{1,200}})?return {_DEFAULT};?$)",
         ("A.java: try {\n  save(a);\n} catch (IOException e) {\n  return null;\n}",),
         where="outside tests", replaces="its second line"),
    Rule("suppression", "Type replaced by `any`", "javascript", r"(: |<)any\b", ("a.ts: function pay(order: any) {",),
         where="outside tests", instead_of=(r"(: |<)([A-Z]|string|number)", "function pay(order: Order) {")),
    Rule("suppression", "Error no longer returned", "rust",
         rf"\bErr\(_\w{{0,20}}\) => (continue|(return )?(Ok\(|None\b|Vec::new|{_DEFAULT},))|\bif let Ok\(",
         ("a.rs: if let Ok(text) = read(path) {",), where="outside tests",
         instead_of=(r"\)(\.await)?\?|\bErr\(\w+\) => (return )?Err\(", "let text = read(path)?;")),
    Rule("suppression", _LOGGED, "python",
         rf"^(?P<indent>[ \t]*+){_EXCEPT_ANY}\s{{1,200}}{_LOG}\n([ \t]+(pass|continue|return( None)?)[ \t]*\n)?"
         r"(?!\s{0,200}^(?P=indent)[ \t]+\S)",
         ("a.py: except Exception as error:\n    log.warning(error)",),
         ("a.py: except Exception:\n    log.warning(a)\n    raise",), where="outside tests"),
    Rule("suppression", _LOGGED, "javascript java csharp", rf"{_CATCH_ANY}{_LOG}\s{{0,400}}\}}",
         ("a.js: try { f() } catch (e) { console.error(e) }",), where="outside tests"),
    Rule("suppression", _LOGGED, "ruby", rf"{_RESCUE_ANY}{_LOG}\n\s{{0,200}}(nil\s{{1,200}})?end\b",
         ("a.rb: rescue => error\n  logger.warn(error)\nend",), where="outside tests"),
    Rule("suppression", _SWALLOWED, "javascript java csharp", rf"{_CATCH_ANY}(return|continue);?\s{{0,400}}\}}",
         ("a.js: try { f() } catch { return }",), where="outside tests"),
    Rule("suppression", _SWALLOWED, "java", r"\brunCatching ?\{[^\n]{0,200}\}\.getOr(Null|Default)\b",
         ("A.kt: runCatching { f() }.getOrNull()",), where="outside tests"),
    Rule("suppression", _SWALLOWED, "go", r"^\t+(_ = )?recover\(\)$|\{ (_ = )?recover\(\) \}",
         ("a.go: defer func() { recover() }()",), where="outside tests"),
    Rule("suppression", "Error no longer returned", "go",
         rf"\berr != nil \{{\s{{0,200}}({_LOG}\n\s{{0,200}}(\}}|continue$)"
         rf"|({_LOG}\n\s{{0,200}})?(return ([^\n]{{1,80}}, )?nil$|continue$))",
         ("a.go: if err != nil {\n\treturn nil\n}",), where="outside tests",
         instead_of=(r"\breturn .{0,200}\berr\b", "if err != nil {\n\treturn err\n}")),
    Rule("suppression", "Result thrown away with `{}`", "go",
         r"(?<![\w.])(\w{1,40}, ){0,3}_ :?= (?!range )[\w.]{1,80}(?=\()",
         ("a.go: n, _ := parse(text)",), where="outside tests", instead_of=(r"\berr :?= ", "n, err := parse(text)")),
    Rule("suppression", _DISCARDED, "rust",
         r"\blet _ =|\.ok\(\)(?=;)|\.unwrap_or(_default\(\)|(?=\()|_else(?=\(\|_\|))",
         ("a.rs: let _ = file.sync_all();", "a.rs: file.sync_all().unwrap_or_default()"), where="outside tests",
         instead_of=(r"\)(\.await)?\?|\.expect\(|\.unwrap\(\)", "file.sync_all()?;")),
    Rule("suppression", _DISCARDED, "python", r"\bcheck=False", ("a.py: run(command, check=False)",),
         where="outside tests", instead_of=(r"\bcheck=True", "run(command, check=True)")),
    Rule("suppression", _MAY_FAIL, "shell ci", r"(?<=[\w\"] )(?P<name>\|\| (true|:))[ \t]*$",
         ("a.sh: migrate all || true",), instead_of=(r"^(?!.*\|\| (true|:)).*\w", "migrate all")),
    Rule("suppression", _MAY_FAIL, "shell",
         r"^\t@?(?P<name>-)(pytest|mypy|ruff|go (test|vet)|cargo (test|clippy)|npm (test|run lint)|golangci-lint)\b",
         ("Makefile: \t-pytest",)),
    Rule("suppression", _SWALLOWED, "python",
         rf"{_EXCEPT_ANY}\s{{1,200}}(pass|\.\.\.|continue|return( None)?)[ \t]*$"
         r"|\bsuppress\((Base)?Exception\)",
         ("a.py: except Exception:\n    pass", "a.py: except: pass", "a.py: with suppress(Exception):"),
         ("a.py: except KeyError:\n    pass", "a.py: except Exception:\n    raise")),
    Rule("suppression", _SWALLOWED, "javascript java csharp c",
         rf"{_CATCH}\}}"
         r"|\.catch\((\(\w{0,20}\)|\w{1,20}) ?=> ?(\{ ?\}|null|undefined)\)",
         ("a.js: try { f() } catch {}", "A.cs: catch (Exception)\n{\n}", "a.ts: f().catch(() => null)"),
         ("a.js: try { f() } catch (e) { log(e) }",), where="outside tests"),
    Rule("suppression", _SWALLOWED, "go", r"\bif err != nil \{\s{0,200}\}|^\t+_ = err$",
         ("a.go: if err != nil {\n}", "a.go: \t_ = err"), where="outside tests"),
    Rule("suppression", _SWALLOWED, "rust", r"\bErr\(_\w{0,20}\) => (\{\s{0,200}\}|\(\))",
         ("a.rs: Err(_) => {}",), where="outside tests"),
    Rule("suppression", _SWALLOWED, "ruby",
         rf"\brescue nil\b|{_RESCUE_ANY}(nil\s{{1,80}})?end\b",
         ("a.rb: f rescue nil", "a.rb: rescue => error\nend"), ("a.rb: rescue IOError\nend",), where="outside tests"),
    Rule("suppression", _MAY_FAIL, "ci",
         r"\b(continue-on-error|allow_failure|continueOnError|soft_fail): true",
         (".github/workflows/a.yml: continue-on-error: true",), (".gitlab-ci.yml: allow_failure: false",)),
    Rule("suppression", "CI step switched off with `{}`", "ci", r"\bif: (\$\{\{ ?)?false\b( ?\}\})?",
         (".github/workflows/a.yml: if: false",)),
    Rule("suppression", _MAY_FAIL, "ci shell config",
         r"\b(pytest|jest|vitest|rspec|mypy|ruff|tsc|eslint|clippy|rubocop|shellcheck|flake8|pylint|pyright|bandit"
         r"|tox|bats"
         r"|golangci-lint|pip-audit|mocha"
         r"|(make|npm|pnpm|yarn|run|go|cargo|dotnet|gradlew|mvn|rake) (test|lint|check|vet|audit|verify))\b"
         r"[^|\n]{0,200}(?P<name>\|\| (true|:|exit 0|echo(?![^\n]{0,200}exit))|--exit-zero)",
         ("a.sh: go test ./... || true", 'package.json: "lint": "eslint . || exit 0"'), ("a.sh: rm old || true",),
         view="uncommented"),
)

GUARD = (
    Rule("guard", _UNVERIFIED, CODE,
         r"\b((verify|verify_ssl|verify_certs|check_hostname) ?= ?False|(?<=[^=!]= )ssl\.CERT_NONE"
         r"|_create_unverified_context|(rejectUnauthorized|strictSSL): ?false|InsecureSkipVerify(:| =) +true"
         r"|danger_accept_invalid_\w+\(true\)|NoopHostnameVerifier(?=[.(])|ALLOW_ALL_HOSTNAME_VERIFIER"
         r"|DangerousAcceptAnyServerCertificateValidator|hostnameVerifier ?[({][^;\n]{0,40}-> true"
         r"|(?<=[^=!][=:] |=> )OpenSSL::SSL::VERIFY_NONE)|ValidationCallback \+?= [^;\n]{0,80}=> true",
         ("a.py: get(url, verify=False)", "a.js: new Agent({ rejectUnauthorized: false })",
          "a.rs: builder.danger_accept_invalid_certs(true)", "a.rb: http.verify_mode = OpenSSL::SSL::VERIFY_NONE",
          "A.cs: handler.ServerCertificateCustomValidationCallback = (_, _, _, _) => true;",
          "A.kt: builder.hostnameVerifier { _, _ -> true }"),
         ("a.py: if mode == ssl.CERT_NONE:",), where="outside tests"),
    Rule("guard", _UNVERIFIED, "shell ci javascript config",
         r"\bcurl [^|;\n]{0,200}?(?<= )(?P<name>--insecure|-[sSfL]{0,4}k[sSfL]{0,4})(?=\s)|--no-check-certificate"
         r"|\bNODE_TLS_REJECT_UNAUTHORIZED ?[=:] ?['\"]?0|\bsslVerify[ =]false|\bstrict-ssl[ =]false",
         ("a.sh: curl -sk $url", "a.js: process.env.NODE_TLS_REJECT_UNAUTHORIZED = '0'"),
         ("a.sh: curl $url | sort -k 2",),
         view="uncommented", where="outside tests"),
    Rule("guard", _UNVERIFIED, CODE,
         r"(Connector|session\.\w{1,10})\([^\n]{0,200}?\b(?P<name>ssl=False)"
         r"|\b((validate_certs?|ssl_verify|tls_verify) ?= ?False"
         r"|(tlsAllowInvalid\w+|tlsInsecure|ignoreHTTPSErrors|ignore_https_errors) ?[=:] ?[tT]rue"
         r"|cert_reqs ?= ?(ssl\.)?CERT_NONE|SslVerifyMode::NONE|(verify|verify_ssl|ssl_verifypeer): false"
         r"|InsecureTrustManagerFactory\.INSTANCE|TrustAllStrategy(?=[.(])"
         r"|checkServerTrusted\([^()]{0,200}\)[\w ]{0,60}\{\s{0,200}\}"
         r"|checkServerIdentity: \(\) => (undefined|null|\{\}))|[hH]ostnameVerifier\([^;\n]{0,40}-> true"
         r"|ValidationCallback \+?=\s{1,80}(delegate ?\{ return true|\([^;\n]{0,80}=>\s{1,80}(\{ return )?true)",
         ("a.py: aiohttp.TCPConnector(ssl=False)", "a.rb: Faraday.new(ssl: { verify: false })",
          "A.java: public void checkServerTrusted(X509Certificate[] a, String b) {}"), where="outside tests"),
    Rule("guard", _UNVERIFIED, CODE + " config ci",
         r"\b(GIT_SSL_NO_VERIFY[=:] ?['\"]?(1|true)|PYTHONHTTPSVERIFY[=:] ?['\"]?0"
         r"|insecure[-_]skip[-_](tls[-_])?verify(: true|=true| |$)|TrustServerCertificate=[tT]rue"
         r"|(validate_certs|verify_ssl|ssl_verify): (false|no)\b)|--trusted-host\b",
         ("a.sh: export GIT_SSL_NO_VERIFY=1",), view="uncommented", where="outside tests"),
    Rule("guard", _SWITCHED_OFF, CODE + " config",
         r"\b(StrictHostKeyChecking[= ]no|InsecureIgnoreHostKey\(\)|AutoAddPolicy\(\)"
         r"|verify_(signature|exp|aud)['\"]?(: |=)False|ignoreExpiration: true"
         r"|Validate(Lifetime|Issuer|Audience|IssuerSigningKey) = false|WTF_CSRF_ENABLED.{0,6}False"
         r"|csrf\(\)\.disable\(\)|csrf\([^\n]{0,40}(::|\.)disable\b|skip_forgery_protection\b"
         r"|skip_before_action :(verify_authenticity_token|authenticate\w*|authorize\w*|require_\w+))|@csrf_exempt\b",
         ("a.py: @csrf_exempt", "a.rb: skip_before_action :authenticate_user!", "A.cs: ValidateLifetime = false,"),
         view="uncommented", where="outside tests"),
    Rule("guard", "Opened to everyone with `{}`", "python java csharp",
         r"\b(AllowAny\b|permitAll\(\)|AllowAnonymous\b)|@PermitAll\b", ("A.java: anyRequest().permitAll()",),
         where="outside tests",
         instead_of=(r"\bIs(Authenticated|Admin)|\b(authenticated|has\w{0,3}(Role|Authority))\(|Authoriz|RolesAllowed",
                     "anyRequest().authenticated()")),
    Rule("guard", "A missing value no longer raises", "java csharp",
         r"\.orElse(Get)?\(|(\?:|\?\?) (?!throw|error|return)", ("A.java: users.find(id).orElse(null);",),
         where="outside tests",
         instead_of=(r"\.orElseThrow\(|(\?:|\?\?) throw", "users.find(id).orElseThrow();")),
    Rule("guard", "Signature no longer checked: `{}`", "javascript", r"\bjwt\.decode\b", ("a.js: jwt.decode(token)",),
         where="outside tests", instead_of=(r"\bjwt\.verify\b", "jwt.verify(token, key)")),
    Rule("guard", "Branch switched off with `{}`", "python javascript go rust java csharp ruby c",
         r"\bif \(?(False|false)( and\b| &&|(?=:|\)| \{))|(?<=\S )(and False(?=:)|&& false(?=\)? \{))",
         ("a.py: if False and expired:", "a.js: if (false) {"), ("a.js: if (false === ready) {",)),
)

STUB = (
    Rule("stub", "Code replaced by a comment that says it was left out", CODE + " config ci",
         r"(?i)(#|//|/\*|<!--) ?(\.\.\.|…|[(\[])? ?\(?((the )?rest|remaining|existing|previous|other|original|same"
         r"|keep|all other)\b.{0,60}(\.\.\.|…|unchanged|the same|as before|omitted|as[ -]is|(goes|code) here)"
         r"|(#|//|/\*|<!--) ?(\.\.\.|…) ?\(?((the )?rest|existing|remaining|other|unchanged|same)\b"
         r"|\b(omitted|truncated|removed|elided) for brevity"
         r"|(#|//|/\*) ?(\.\.\.|…) ?(\*/)?[ \t]*$|(#|//|/\*) ?\(?(unchanged|as before"
         r"|no changes (here|below))\)?[ \t.]*$"
         r"|(#|//|/\*).{0,60}\b((remains?|stays?) (unchanged|the same)[ .)*/]*$"
         r"|(implementation|logic|code) (goes here|omitted))",
         ("a.py: # ... rest of the function", "a.ts: // existing methods unchanged", "a.go: // omitted for brevity"),
         ("a.py: # The rest is optional.",), view="comments", replaces="code"),
    Rule("stub", "Code replaced by the placeholder `{}`", CODE,
         r"\bNotImplemented(Error|Exception)\b|\b(todo|unimplemented)!|\bTODO(?=\()"
         r"|\b(panic|Error|Exception|raise|New)[( ]['\"](?P<name>(?i:not (yet )?implemented|unimplemented|todo))"
         r"|\bUnsupportedOperationException(?=\((\)|\"(?i:not |todo)))",
         ("a.py: raise NotImplementedError", "a.kt: TODO()", 'a.go: panic("not implemented")'),
         view="uncommented", replaces="code"),
    Rule("stub", "Code replaced by what a comment calls a placeholder", CODE,
         r"(?i)(#|//|/\*) ?((todo|fixme):? ((re-?)?implement|restore|put back"
         r"|(add|use|call|replace with) (the )?(real|actual))"
         r"|(placeholder|stub(bed)?( out)?)( implementation|:| for now| until| *$)"
         r"|simplified (for now|version|implementation)"
         r"|for now,? (just |always )?return|temporar(y|ily) (stub|return|hard-?code)"
         r"|.{0,60}\b((mock|dummy|fake|hard-?coded) (data|values?|results?|response) for now"
         r"|in a real (implementation|app|system)|hard-?coded for now))",
         ("a.ts: // Return mock data for now", "a.py: # TODO: implement"), ("a.ts: // Placeholder text is grey",),
         view="comments", where="outside tests", replaces="code"),
    Rule("stub", "Code replaced by a constant, with a note to come back to it", CODE,
         rf"^[ \t]*+(return )?({_DEFAULT}|\d{{1,9}}(\.\d{{1,9}})?|pass);? {{1,4}}(#|//) ?(TODO|FIXME|HACK|XXX)\b"
         rf"|(#|//) ?(TODO|FIXME|HACK|XXX)\b.{{0,200}}\n[ \t]*+return ({_DEFAULT}|\d{{1,9}})(, nil)?;?$",
         ("a.js: return 42 // TODO: fix",), view="text", where="outside tests", replaces="code"),
    Rule("stub", "A function's body replaced by `{}`", CODE,
         r"^[ \t]*+(?P<name>pass|\.\.\.|return( (None|null|nil|undefined|[Tt]rue|[Ff]alse|0|\[\]|\{\}|\"\"))?(, nil)?"
         r"|Ok\((\(\)|true|None|Vec::new\(\)|vec!\[\])\)|true|false|nil|Default::default\(\)|Vec::new\(\)"
         r"|return ([\w.]{1,20}\.[eE]mpty\w{0,8}\(\)|emptyList\(\)|Task\.CompletedTask|default|0\.0));?[ \t]*$",
         ("a.py: pass", "a.js: return true;", "a.rs: Ok(())"), ("a.py: return total",), replaces="a body"),
    Rule("stub", "Conflict markers", "", r"^<{7} .{0,200}\n(?=(?:.*\n){0,400}?={7}\n)",
         ("a.txt: <<<<<<< HEAD\nours\n=======\ntheirs\n>>>>>>> topic",), ("a.rst: Title\n=======",), view="text"),
)
# fmt: on
