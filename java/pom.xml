<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0" xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"
         xsi:schemaLocation="http://maven.apache.org/POM/4.0.0 https://maven.apache.org/xsd/maven-4.0.0.xsd">
  <modelVersion>4.0.0</modelVersion>

  <groupId>trefoil</groupId>
  <artifactId>trefoil</artifactId>
  <version>0.1.0</version>

  <name>Trefoil</name>
  <description>Runs plain Java methods on all cores of a processor or on a GPU.</description>
  <licenses>
    <license>
      <name>Apache-2.0</name>
    </license>
  </licenses>

  <properties>
    <project.build.sourceEncoding>UTF-8</project.build.sourceEncoding>
    <project.build.outputTimestamp>2000-01-01T00:00:00Z</project.build.outputTimestamp>
    <maven.compiler.release>17</maven.compiler.release>

    <trefoil.target>${project.basedir}/../target</trefoil.target>
    <!-- Builds that run at once need one each. -->
    <trefoil.output>${trefoil.target}/java</trefoil.output>
    <!-- The folder with libtrefoil_jni.so, from `cargo build -p trefoil-jni`. -->
    <trefoil.native>${trefoil.target}/debug</trefoil.native>
    <trefoil.cli>${trefoil.target}/debug/trefoil</trefoil.cli>
    <!-- The home of the JDK that runs the tests. -->
    <trefoil.test.jdk>${java.home}</trefoil.test.jdk>
    <trefoil.test.options>-Xcheck:jni</trefoil.test.options>
  </properties>

  <dependencies>
    <dependency>
      <groupId>org.junit.jupiter</groupId>
      <artifactId>junit-jupiter</artifactId>
      <version>5.11.4</version>
      <scope>test</scope>
    </dependency>
    <dependency>
      <groupId>org.eclipse.jdt</groupId>
      <artifactId>ecj</artifactId>
      <version>3.43.0</version>
      <scope>test</scope>
    </dependency>
  </dependencies>

  <build>
    <directory>${trefoil.output}</directory>
    <finalName>trefoil</finalName>
    <resources>
      <resource>
        <directory>${trefoil.native}</directory>
        <includes>
          <include>libtrefoil_jni.so</include>
        </includes>
        <targetPath>trefoil/native/linux-${os.arch}</targetPath>
      </resource>
      <resource>
        <directory>${project.basedir}/..</directory>
        <includes>
          <include>LICENSE</include>
        </includes>
        <targetPath>META-INF</targetPath>
      </resource>
    </resources>

    <plugins>
      <plugin>
        <artifactId>maven-clean-plugin</artifactId>
        <version>3.4.0</version>
      </plugin>
      <plugin>
        <artifactId>maven-resources-plugin</artifactId>
        <version>3.3.1</version>
      </plugin>
      <plugin>
        <artifactId>maven-compiler-plugin</artifactId>
        <version>3.13.0</version>
        <configuration>
          <proc>none</proc>
          <compilerArgs>
            <arg>-Xlint:all</arg>
            <arg>-Werror</arg>
          </compilerArgs>
        </configuration>
        <executions>
          <execution>
            <id>default-compile</id>
            <configuration>
              <compilerArgs combine.children="append">
                <!-- Linking the first concatenation by invokedynamic would delay the first call. -->
                <arg>-XDstringConcat=inline</arg>
              </compilerArgs>
            </configuration>
          </execution>
        </executions>
      </plugin>
      <plugin>
        <artifactId>maven-surefire-plugin</artifactId>
        <version>3.5.2</version>
        <configuration>
          <jvm>${trefoil.test.jdk}/bin/java</jvm>
          <!-- Otherwise hot code throws without a message, which the tests compare. -->
          <argLine>-XX:-OmitStackTraceInFastThrow ${trefoil.test.options}</argLine>
          <failIfNoTests>true</failIfNoTests>
          <environmentVariables>
            <!-- Tests keep their compiled kernels out of the user's own cache. -->
            <TREFOIL_CACHE>${trefoil.target}/kernel-cache</TREFOIL_CACHE>
            <POCL_CACHE_DIR>${trefoil.target}/pocl-cache</POCL_CACHE_DIR>
          </environmentVariables>
          <systemPropertyVariables>
            <trefoil.cli>${trefoil.cli}</trefoil.cli>
          </systemPropertyVariables>
        </configuration>
      </plugin>
      <plugin>
        <artifactId>maven-jar-plugin</artifactId>
        <version>3.4.2</version>
        <configuration>
          <archive>
            <!-- Every process copies the native library out, and inflating it would delay the first call. -->
            <compress>false</compress>
            <manifest>
              <addDefaultImplementationEntries>true</addDefaultImplementationEntries>
            </manifest>
            <manifestEntries>
              <Automatic-Module-Name>trefoil</Automatic-Module-Name>
            </manifestEntries>
          </archive>
        </configuration>
      </plugin>
      <plugin>
        <artifactId>maven-source-plugin</artifactId>
        <version>3.3.1</version>
        <configuration>
          <excludes>
            <exclude>**/*.so</exclude>
          </excludes>
        </configuration>
      </plugin>
      <plugin>
        <artifactId>maven-javadoc-plugin</artifactId>
        <version>3.11.2</version>
        <configuration>
          <doclint>all</doclint>
          <failOnWarnings>true</failOnWarnings>
          <quiet>true</quiet>
        </configuration>
      </plugin>
      <plugin>
        <artifactId>maven-dependency-plugin</artifactId>
        <version>3.8.1</version>
        <executions>
          <execution>
            <!-- For scripts/gpu-bundle: it runs the tests where there is no Maven. -->
            <id>junit-console</id>
            <configuration>
              <artifactItems>
                <artifactItem>
                  <groupId>org.junit.platform</groupId>
                  <artifactId>junit-platform-console-standalone</artifactId>
                  <version>1.11.4</version>
                  <destFileName>junit-console.jar</destFileName>
                </artifactItem>
                <artifactItem>
                  <groupId>org.eclipse.jdt</groupId>
                  <artifactId>ecj</artifactId>
                  <destFileName>ecj.jar</destFileName>
                </artifactItem>
              </artifactItems>
              <outputDirectory>${project.build.directory}</outputDirectory>
            </configuration>
          </execution>
        </executions>
      </plugin>
      <plugin>
        <artifactId>maven-install-plugin</artifactId>
        <version>3.1.3</version>
      </plugin>
    </plugins>
  </build>
</project>
